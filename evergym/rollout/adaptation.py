"""The adaptation protocol: a strategy follows a drift, and may learn after each episode.

A *pass* is one journey through a drift's sequence of tasks, from its first episode to its last.
"""

import math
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

MAX_PROTOCOL_EPISODES = 1_000_000
DEFAULT_ROUNDS = 100  # the most of a long pass that is followed, unless more are asked for
_MAX_LANES = 150  # passes that are played side by side


class AdaptationResults(NamedTuple):
    """The result of every episode of the protocol, by [sequence, repeat, episode]."""

    returns: np.ndarray
    successes: np.ndarray


def drift_of(env: Environment) -> DriftSpec | None:
    """Give an environment's drift, or None if its tasks do not change by themselves."""
    with closing(env.simulator()) as probe:
        return probe.drift


def require_drift(drift: DriftSpec | None, user: str) -> DriftSpec:
    """Give the drift or, if there is none, raise an error which says that `user` needs one."""
    if drift is None:
        raise EvergymError(
            f"{user} needs an environment that drifts: use HexapodNonstationary-v0, or add a "
            "wrapper such as --wrap 'drift(FIELD=linear(START, END, EPISODES))'"
        )
    return drift


def pass_length(drift: DriftSpec, episodes: int | None) -> int:
    """Give the number of episodes to follow a drift for: `episodes`, or by default one pass."""
    if episodes is None:
        return min(drift.rounds, DEFAULT_ROUNDS) * drift.round
    return checked_count("episodes", episodes, MAX_PROTOCOL_EPISODES)


def begin_pass(
    simulator: Simulator,
    strategy: Strategy,
    sequences: Sequence[int],
    rng: np.random.Generator,
    latest_round: int = 0,
) -> None:
    """Seed each lane for a new pass, and reset the strategy.

    Args:
        simulator: The simulator, whose next reset begins the passes.
        strategy: What will act in it.
        sequences: For each lane, the index of the drift's sequence that it follows.
        rng: The source of all seeds.
        latest_round: Each lane begins at a round drawn from 0 to this one.
    """
    seeds_and_rounds = rng.integers([2**63, latest_round + 1], size=(simulator.num_lanes, 2))
    round_length = simulator.drift.round if simulator.drift else 1
    for lane, (seed, first_round) in enumerate(seeds_and_rounds.tolist()):
        simulator.seed(lane, seed)
        simulator.seek(lane, first_round * round_length, sequences[lane])
    # The strategy has a stream of its own, so that every strategy meets the same episodes.
    strategy.reset(simulator.num_lanes, np.random.default_rng(rng.integers(2**63)))


def follow(
    env: Environment,
    strategy: Strategy,
    repeats: int = 50,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> AdaptationResults:
    """Take a strategy through each sequence of a drift, starting afresh for each pass.

    Args:
        env: An environment that drifts, as `evergym.environment` gives it.
        strategy: What acts, and learns after each episode.
        repeats: The number of passes through each sequence.
        episodes: The number of episodes in a pass. By default it is the drift's, up to 100 rounds.
        seed: Chooses the episodes, which are the same for every strategy.
        threads: How many threads step the simulator. By default, there is one for each core.
    """
    drift = require_drift(drift_of(env), "the adaptation protocol")
    if not isinstance(strategy, Strategy):
        raise EvergymError(f"a strategy is an evergym.Strategy, not a {type(strategy).__name__}")
    repeats = checked_count("repeats", repeats, MAX_PROTOCOL_EPISODES)
    episodes = pass_length(drift, episodes)
    num_passes = len(drift.sequences) * repeats
    if num_passes * episodes > MAX_PROTOCOL_EPISODES:
        raise EvergymError(f"the protocol plays at most {MAX_PROTOCOL_EPISODES:,} episodes")

    rng = np.random.default_rng(seed)
    returns = np.zeros((num_passes, episodes))
    successes = np.zeros((num_passes, episodes), bool)
    for passes in np.array_split(np.arange(num_passes), math.ceil(num_passes / _MAX_LANES)):
        with closing(env.simulator(len(passes), threads)) as simulator:
            sequences = (passes // repeats).tolist()
            begin_pass(simulator, strategy, sequences, rng)
            for episode in range(episodes):
                experience = play_episodes(simulator, strategy, episode)
                returns[passes, episode] = experience.returns
                successes[passes, episode] = experience.successes
    shape = len(drift.sequences), repeats, episodes
    return AdaptationResults(returns.reshape(shape), successes.reshape(shape))
