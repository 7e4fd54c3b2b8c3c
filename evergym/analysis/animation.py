"""Shows a policy at work: in a window, or as a GIF or an MP4."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.analysis.evaluation import Episodes
from evergym.core.film import write_film
from evergym.core.policy import Policy
from evergym.core.simulator import RESET, STEP, Simulator
from evergym.runs.saved import Run
from evergym.wrappers.window import Window

_FILE_FPS = 25  # a file keeps every n-th step, to come near this rate


def frames(
    simulator: Simulator, policy: Policy, seeds: Sequence[int], every: int = 1
) -> Iterator[np.ndarray]:
    """A picture of every n-th step of an episode from each seed. A table shows its values too."""
    simulator.prepare_to_draw()
    panel = None
    if policy.network.edges is not None:
        from evergym.analysis.cells import ValuePanel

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


def record(simulator: Simulator, policy: Policy, seeds: Sequence[int], path: Path) -> None:
    every = max(1, round(simulator.fps / _FILE_FPS))
    write_film(path, frames(simulator, policy, seeds, every), simulator.fps / every)


def watch(
    run: str | PathLike[str],
    out: str | Path | None = None,
    *,
    episodes: int = 1,
    policy: str = "default",
    seed: int = 0,
    **changes: Any,
) -> None:
    """Play a run's policy in a window, or write it to `out`. The episodes are `evaluate`'s.

    Where those can last for hours, it shows their start, unless `max_episode_steps` is given.
    """
    saved, seeds = Run(run), Episodes(episodes=episodes, seed=seed).seeds()
    agent = saved.policy(policy)
    with closing(saved.preview(policy, **changes).simulator()) as simulator:
        agent.network.check_fits(simulator.observation_space, simulator.action_space)
        if out is not None:
            record(simulator, agent, seeds, Path(out).expanduser())
            return
        with closing(Window(simulator.fps, "write a file with --out FILE.gif")) as window:
            for picture in frames(simulator, agent, seeds):
                window.show(picture)
                if not window.is_open:
                    break
