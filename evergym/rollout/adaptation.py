"""Takes a strategy through passes of a drift: an episode in every lane, then time to learn."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.limits import checked_count
from evergym.core.simulator import Simulator
from evergym.core.strategy import Strategy
from evergym.core.traits import DriftSpec
from evergym.rollout.strategy_loop import play_episodes

MAX_RETURNS = 1_000_000
DEFAULT_ROUNDS = 100  # the most of a long pass that is followed, unless more are asked for
_LANES = 150


class AdaptationResults(NamedTuple):
    """By [sequence, repeat, episode]."""

    returns: np.ndarray
    successes: np.ndarray


def begin_pass(
    simulator: Simulator,
    strategy: Strategy,
    sequences: Sequence[int],
    rng: np.random.Generator,
    latest: int = 0,
) -> None:
    """Start a pass of its sequence in each lane, at a round from 0 to `latest`."""
    draws = rng.integers([2**63, latest + 1], size=(simulator.num_lanes, 2)).tolist()
    size = simulator.drift.round if simulator.drift else 1
    for lane, (sequence, (seed, first)) in enumerate(zip(sequences, draws, strict=True)):
        simulator.seed(lane, seed)
        simulator.seek(lane, first * size, sequence)
    # A stream of its own, so that every strategy meets the same episodes.
    strategy.reset(simulator.num_lanes, np.random.default_rng(rng.integers(2**63)))


def drift_of(env: Environment) -> DriftSpec | None:
    with closing(env.simulator()) as probe:
        return probe.drift


def require_drift(drift: DriftSpec | None, user: str) -> DriftSpec:
    if drift is None:
        raise EvergymError(
            f"{user} needs an environment that drifts: use HexapodNonstationary-v0, or add a "
            "wrapper such as --wrap 'drift(FIELD=linear(START, END, EPISODES))'"
        )
    return drift


def pass_length(drift: DriftSpec, episodes: int | None) -> int:
    if episodes is None:
        return min(drift.rounds, DEFAULT_ROUNDS) * drift.round
    return checked_count("episodes", episodes, MAX_RETURNS)


def follow(
    env: Environment,
    strategy: Strategy,
    repeats: int = 50,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> AdaptationResults:
    """The adaptation protocol."""
    drift = require_drift(drift_of(env), "the adaptation protocol")
    if not isinstance(strategy, Strategy):
        raise EvergymError(f"a strategy is an evergym.Strategy, not a {type(strategy).__name__}")
    shape = len(drift.sequences), checked_count("repeats", repeats, MAX_RETURNS)
    if np.prod(shape) * (length := pass_length(drift, episodes)) > MAX_RETURNS:
        raise EvergymError(f"the protocol plays at most {MAX_RETURNS:,} episodes")
    sequences, rng, parts = np.indices(shape)[0].ravel(), np.random.default_rng(seed), []
    for own in np.array_split(sequences, -(-len(sequences) // _LANES)):
        with closing(env.simulator(len(own), threads)) as simulator:
            begin_pass(simulator, strategy, own.tolist(), rng)
            played = (play_episodes(simulator, strategy, number) for number in range(length))
            parts.append(np.array([(each.returns, each.successes) for each in played]).T)
    returns, successes = np.concatenate(parts).swapaxes(0, 1).reshape(2, *shape, length)
    return AdaptationResults(returns, successes > 0)
