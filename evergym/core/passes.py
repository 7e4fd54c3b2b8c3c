"""Takes a strategy through passes of a drift: an episode in every lane, then time to learn."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
from gymnasium import spaces

from evergym.core.environment import Environment, checked_count
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, Drifting, Simulator
from evergym.core.spaces import ActionCheck, features
from evergym.core.strategy import Experience, Strategy

MAX_EXPERIENCE = 2**27  # numbers in the observations of one episode of all lanes
MAX_RETURNS = 1_000_000
DEFAULT_EPISODES = 100  # the most of a long pass that is followed, unless more are asked for
_LANES = 150


def playing(simulator: Simulator, strategy: Strategy) -> Iterator[Experience | None]:
    """Plays an episode in every lane. Gives None before each step, and at last the episodes."""
    count, space = simulator.num_lanes, simulator.action_space
    checked, running = ActionCheck(space, (count,)), np.ones(count, bool)
    simulator.advance(np.full(count, RESET, np.uint8), None)
    lengths, returns, rewards = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    columns: tuple[list[np.ndarray], ...] = [], [], []
    while True:
        if strategy.needs_steps:
            seen = features(simulator.observation_space, simulator.observations)[0]
            columns[0].append(seen.copy())
            if len(columns[0]) * seen.size > MAX_EXPERIENCE:
                raise EvergymError(
                    f"an episode in each of {count} lanes holds over {MAX_EXPERIENCE:,} numbers; "
                    "lower max_episode_steps"
                )
        if not running.any():
            break
        yield None
        actions = checked(strategy.act(simulator.observations, rewards, running))
        within = actions.clip(space.low, space.high) if isinstance(space, spaces.Box) else actions
        simulator.advance(running.view(np.uint8), within.astype(space.dtype))  # True is STEP
        rewards = np.where(running, simulator.rewards, 0)
        returns, lengths = returns + rewards, lengths + running
        running = running & ~(simulator.terminated | simulator.truncated)
        if strategy.needs_steps:
            columns[1].append(actions.copy())
            columns[2].append(rewards)
    if not np.isfinite(returns).all():
        raise EvergymError("the environment gave a reward that is not finite")
    seen, taken, got = (np.stack(own, 1) if own else np.zeros((count, 0)) for own in columns)
    episodes = Experience(seen, taken, got, returns, lengths, simulator.terminated.copy())
    strategy.learn(episodes)
    yield episodes


def play(simulator: Simulator, strategy: Strategy) -> Experience:
    """An episode in every lane, which the strategy then learns from."""
    [episodes] = deque(playing(simulator, strategy), maxlen=1)
    assert episodes
    return episodes


def begin(
    simulator: Simulator,
    strategy: Strategy,
    sequences: Sequence[int],
    rng: np.random.Generator,
    latest: int = 0,
) -> None:
    """Start a pass of its sequence in each lane, at an episode from 0 to `latest`."""
    draws = rng.integers([2**63, latest + 1], size=(simulator.num_lanes, 2)).tolist()
    for lane, (sequence, (seed, episode)) in enumerate(zip(sequences, draws, strict=True)):
        simulator.seed(lane, seed)
        simulator.seek(lane, episode, sequence)
    # A stream of its own, so that every strategy meets the same episodes.
    strategy.reset(simulator.num_lanes, np.random.default_rng(rng.integers(2**63)))


def drift_of(env: Environment) -> Drifting | None:
    with closing(env.simulator()) as probe:
        return probe.drift


def needed_drift(drift: Drifting | None, user: str) -> Drifting:
    if drift is None:
        raise EvergymError(
            f"{user} needs an environment that drifts: use HexapodNonstationary-v0, or add a "
            "wrapper such as --wrap 'drift(FIELD=linear(START, END, EPISODES))'"
        )
    return drift


def pass_length(drift: Drifting, episodes: int | None) -> int:
    if episodes is None:
        return min(drift.episodes, DEFAULT_EPISODES)
    return checked_count("episodes", episodes, MAX_RETURNS)


def follow(
    env: Environment,
    strategy: Strategy,
    repeats: int = 50,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> np.ndarray:
    """The adaptation protocol. Gives the returns by [sequence, repeat, episode]."""
    drift = needed_drift(drift_of(env), "the adaptation protocol")
    if not isinstance(strategy, Strategy):
        raise EvergymError(f"a strategy is an evergym.Strategy, not a {type(strategy).__name__}")
    shape = len(drift.sequences), checked_count("repeats", repeats, MAX_RETURNS)
    if np.prod(shape) * (length := pass_length(drift, episodes)) > MAX_RETURNS:
        raise EvergymError(f"the protocol plays at most {MAX_RETURNS:,} episodes")
    sequences, rng, returns = np.indices(shape)[0].ravel(), np.random.default_rng(seed), []
    for own in np.array_split(sequences, -(-len(sequences) // _LANES)):
        with closing(env.simulator(len(own), threads)) as simulator:
            begin(simulator, strategy, own.tolist(), rng)
            returns.append(np.stack([play(simulator, strategy).returns for _ in range(length)], 1))
    return np.concatenate(returns).reshape(*shape, length)
