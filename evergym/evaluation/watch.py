"""Shows a policy at work: in a window, or as a GIF or an MP4."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.simulator import RESET, STEP, Simulator
from evergym.core.strategy import Strategy
from evergym.evaluation.adaptation import choose_strategies, greedy
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.policies.policy import Policy
from evergym.rendering.film import FILM_SUFFIXES, write_film
from evergym.rendering.pages import data_uri
from evergym.rendering.window import Window
from evergym.rollout.adaptation import begin_pass, pass_length, require_drift
from evergym.rollout.strategy_loop import step_episodes
from evergym.runs.bundled import open_run
from evergym.runs.outputs import output_file

_FILE_FPS = 25  # a file keeps every n-th step, to come near this rate


def frames(
    simulator: Simulator, policy: Policy, seeds: Sequence[int], every: int = 1
) -> Iterator[np.ndarray]:
    """A picture of every n-th step of an episode from each seed. A table shows its values too."""
    simulator.prepare_to_draw()
    panel = None
    if policy.network.edges is not None:
        from evergym.evaluation.value_panel import ValuePanel

        panel = ValuePanel(policy, simulator.observation_names)
    for seed in seeds:
        simulator.seed(0, seed)
        policy.seed(seed)
        simulator.advance(np.array([RESET], np.uint8), None)
        state = None
        for step in itertools.count():
            ended = simulator.terminated[0] or simulator.truncated[0]
            if ended or step % every == 0:
                picture = simulator.draw(0)
                yield panel.beside(picture, simulator.observations) if panel else picture
            if ended:
                break
            actions, state = policy.predict(simulator.observations, state)
            simulator.advance(np.array([STEP], np.uint8), actions)


def strategy_frames(
    simulator: Simulator, strategy: Strategy, episodes: range, every: int = 1
) -> Iterator[np.ndarray]:
    """As `frames`, for the next episodes of a pass that has begun."""
    for number in episodes:
        for step, ended in enumerate(step_episodes(simulator, strategy, number)):
            if ended or step % every == 0:
                yield simulator.draw(0)


def file_stride(simulator: Simulator) -> int:
    return max(1, round(simulator.fps / _FILE_FPS))


def record_film(simulator: Simulator, policy: Policy, seeds: Sequence[int], path: Path) -> None:
    every = file_stride(simulator)
    write_film(path, frames(simulator, policy, seeds, every), simulator.fps / every)


def embed_film(write: Callable[[Path], None]) -> dict[str, str]:
    """For a page: the "source" of the film that `write` makes, or its "problem"."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            write(path := Path(folder, "film.mp4"))
        except Exception as error:  # someone else's renderer may fail in any way
            return {"problem": str(error)}
        return {"source": data_uri("video/mp4", path.read_bytes())}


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
    """Play a run's policy in a window, or write it to `out`: the first of `evaluate`'s episodes.

    An id in place of a run shows the policy that comes with it.

    Where episodes can last for hours, it shows their start, unless `max_episode_steps` is given.
    Under a drift, it shows a pass of a held-out sequence, by the run's first `strategy`.
    With `deterministic`, it shows the likeliest actions in place of sampled ones.
    """
    saved = open_run(run)
    seeds = EpisodeSeeds(episodes=1 if episodes is None else episodes, seed=seed).seeds()
    env = saved.preview(policy, held_out=True, **changes)
    path = None if out is None else output_file(out, FILM_SUFFIXES, dict(env.task).values())
    with closing(env.simulator()) as simulator:
        every = 1 if out is None else file_stride(simulator)
        if simulator.drift or strategy:
            drift = require_drift(simulator.drift, "a strategy")
            agent = next(iter(choose_strategies(saved.strategies(policy, env), strategy).values()))
            agent = greedy(agent) if deterministic else agent
            simulator.prepare_to_draw()
            begin_pass(simulator, agent, [seed % len(drift.sequences)], np.random.default_rng(seed))
            pictures = strategy_frames(simulator, agent, range(pass_length(drift, episodes)), every)
        else:
            plain = saved.policy(policy).greedy() if deterministic else saved.policy(policy)
            plain.network.check_fits(simulator.observation_space, simulator.action_space)
            pictures = frames(simulator, plain, seeds, every)
        if path:
            write_film(path, pictures, simulator.fps / every)
            return
        with closing(Window(simulator.fps, "write a file with --out FILE.gif")) as window:
            for picture in pictures:
                window.show(picture)
                if not window.is_open:
                    break
