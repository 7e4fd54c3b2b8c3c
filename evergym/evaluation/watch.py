"""Shows a policy at work: in a window, or as a GIF or an MP4."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.simulator import Simulator
from evergym.core.strategy import Strategy
from evergym.evaluation.adaptation import choose_strategies, greedy
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.policies.frozen import Frozen
from evergym.policies.policy import Policy
from evergym.rendering.film import FILM_SUFFIXES, write_film
from evergym.rendering.pages import data_uri
from evergym.rendering.window import Window
from evergym.rollout.adaptation import begin_pass, pass_length, require_drift
from evergym.rollout.players import Player
from evergym.rollout.strategy_loop import ends_round, run_episodes
from evergym.runs.bundled import open_run
from evergym.runs.outputs import output_file

_FILE_FPS = 25  # a file keeps every n-th step, to come near this rate


def strategy_frames(
    simulator: Simulator, strategy: Strategy, episodes: range, every: int = 1
) -> Iterator[np.ndarray]:
    """Play episodes in a simulator of one lane, and give pictures of them.

    Args:
        simulator: A simulator that is prepared to draw, and seeded.
        strategy: What acts, and learns after each episode.
        episodes: Their numbers, counted from the strategy's reset.
        every: A picture is drawn of every n-th step, and of each episode's end.
    """
    player = Player(simulator, strategy)
    for episode in episodes:
        for step in run_episodes(simulator, [player]):
            if step % every == 0:
                yield simulator.draw(0)
        player.finish_episodes(ends_round(simulator, episode))
        yield simulator.draw(0)


def frames(
    simulator: Simulator, policy: Policy, seeds: Sequence[int], every: int = 1
) -> Iterator[np.ndarray]:
    """Give pictures of a policy's episode from each seed: the one that a job with it plays.

    A policy that is a table has its values drawn beside each picture.
    """
    simulator.prepare_to_draw()
    panel = None
    if policy.network.edges is not None:
        from evergym.evaluation.value_panel import ValuePanel

        panel = ValuePanel(policy, simulator.observation_names)
    strategy = Frozen(policy)
    strategy.reset(1, np.random.default_rng(0))
    for seed in seeds:
        simulator.seed(0, seed)
        policy.seed(seed)
        for picture in strategy_frames(simulator, strategy, range(1), every):
            yield panel.beside(picture, simulator.observations) if panel else picture


def file_stride(simulator: Simulator) -> int:
    """Give the number of steps from one frame of a film file to the next."""
    return max(1, round(simulator.fps / _FILE_FPS))


def record_film(simulator: Simulator, policy: Policy, seeds: Sequence[int], path: Path) -> None:
    """Write a film of a policy's episode from each seed."""
    every = file_stride(simulator)
    write_film(path, frames(simulator, policy, seeds, every), simulator.fps / every)


def embed_film(write: Callable[[Path], None]) -> dict[str, str]:
    """Give a page the "source" of the film that `write` makes or, if that fails, its "problem"."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "film.mp4")
        try:
            write(path)
        except Exception as error:  # someone else's renderer may fail in any way
            return {"problem": str(error)}
        return {"source": data_uri("video/mp4", path.read_bytes())}


def _show_in_window(pictures: Iterable[np.ndarray], fps: float) -> None:
    with closing(Window(fps, "write a file with --out FILE.gif")) as window:
        for picture in pictures:
            window.show(picture)
            if not window.is_open:
                return


def watch(
    run: str | PathLike[str] = "BipedalWalker-v0",
    out: str | Path | None = None,
    *,
    episodes: int | None = None,
    policy: str = "default",
    strategy: str | None = None,
    deterministic: bool = False,
    seed: int = 0,
    **changes: Any,
) -> None:
    """Show a run's policy in a window, or write a film of it.

    It shows the first of the episodes that `evaluate` plays or, under a drift, a pass of a held-out
    sequence. Where episodes can last for hours it shows their start, unless `max_episode_steps` is
    given.

    Args:
        run: A run folder, or an id for the policy that comes with it.
        out: A .gif or .mp4 file to write, in place of opening a window.
        episodes: How many episodes to show. By default it is one, or one pass of a drift.
        policy: The name of one of the run's policies.
        strategy: Under a drift, the name of the strategy that acts. By default it is the first.
        deterministic: Whether to take the likeliest actions in place of sampled ones.
        seed: Chooses the episodes.
        **changes: Changes to the environment, as for `evaluate`.
    """
    saved = open_run(run)
    seeds = EpisodeSeeds(episodes=1 if episodes is None else episodes, seed=seed).seeds()
    env = saved.preview(policy, held_out=True, **changes)
    path = None if out is None else output_file(out, FILM_SUFFIXES, dict(env.task).values())
    with closing(env.simulator()) as simulator:
        every = file_stride(simulator) if path else 1
        if simulator.drift or strategy:
            drift = require_drift(simulator.drift, "a strategy")
            strategies = choose_strategies(saved.strategies(policy, env), strategy)
            agent = next(iter(strategies.values()))
            if deterministic:
                agent = greedy(agent)
            simulator.prepare_to_draw()
            begin_pass(simulator, agent, [seed % len(drift.sequences)], np.random.default_rng(seed))
            pictures = strategy_frames(simulator, agent, range(pass_length(drift, episodes)), every)
        else:
            fixed_policy = saved.policy(policy)
            if deterministic:
                fixed_policy = fixed_policy.greedy()
            fixed_policy.network.check_fits(simulator.observation_space, simulator.action_space)
            pictures = frames(simulator, fixed_policy, seeds, every)
        if path:
            write_film(path, pictures, simulator.fps / every)
        else:
            _show_in_window(pictures, simulator.fps)
