"""Shows a policy at work: in a window, or as a GIF or an MP4."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.analysis.evaluation import Episodes
from evergym.core.errors import EvergymError
from evergym.core.files import replacing
from evergym.core.policy import Policy
from evergym.core.simulator import RESET, STEP, Simulator
from evergym.runs.saved import Run
from evergym.wrappers.window import Window

_FILE_FPS = 25  # a file keeps every n-th step, to come near this rate
_MAX_GIF_FRAMES = 3000  # a GIF is put together in memory


def frames(
    simulator: Simulator, policy: Policy, seeds: Sequence[int], every: int = 1
) -> Iterator[np.ndarray]:
    """A picture of every n-th step of an episode from each seed."""
    simulator.prepare_to_draw()
    for seed in seeds:
        simulator.seed(0, seed)
        simulator.advance(np.array([RESET], np.uint8), None)
        state = None
        for step in itertools.count():
            ended = simulator.terminated[0] or simulator.truncated[0]
            if ended or step % every == 0:
                yield simulator.draw(0)
            if ended:
                break
            actions, state = policy.predict(simulator.observations, state)
            simulator.advance(np.array([STEP], np.uint8), actions)


def _write_mp4(path: Path, pictures: Iterable[np.ndarray], fps: float) -> None:
    import imageio.v2 as imageio

    options = ["-preset", "veryfast", "-crf", "28", "-movflags", "+faststart"]
    with imageio.get_writer(
        path.resolve(), fps=fps, quality=None, macro_block_size=2, ffmpeg_params=options
    ) as writer:
        for picture in pictures:
            writer.append_data(picture)


def _write_gif(path: Path, pictures: Iterable[np.ndarray], fps: float) -> None:
    from PIL import Image

    images: list[Image.Image] = []
    for picture in pictures:
        if len(images) == _MAX_GIF_FRAMES:
            raise EvergymError(
                f"a GIF holds at most {_MAX_GIF_FRAMES} frames; write an .mp4 instead"
            )
        images.append(Image.fromarray(picture).quantize(128, Image.Quantize.FASTOCTREE))
    images[0].save(
        path, save_all=True, append_images=images[1:], duration=1000 / fps, loop=0, optimize=False
    )


def record(simulator: Simulator, policy: Policy, seeds: Sequence[int], path: Path) -> None:
    write = {".gif": _write_gif, ".mp4": _write_mp4}.get(path.suffix.lower())
    if write is None:
        raise EvergymError(f"{path} must end in .gif or .mp4")
    every = max(1, round(simulator.fps / _FILE_FPS))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        write(draft, frames(simulator, policy, seeds, every), simulator.fps / every)


def watch(
    run: str | PathLike[str],
    out: str | Path | None = None,
    *,
    episodes: int = 1,
    policy: str = "default",
    seed: int = 0,
    **changes: Any,
) -> None:
    """Play a run's policy in a window, or write it to `out`. The episodes are `evaluate`'s."""
    saved, seeds = Run(run), Episodes(episodes=episodes, seed=seed).seeds()
    agent = saved.policy(policy)
    with closing(saved.environment(policy, **changes).simulator()) as simulator:
        agent.network.check_fits(simulator.observation_space, simulator.action_space)
        if out is not None:
            record(simulator, agent, seeds, Path(out).expanduser())
            return
        with closing(Window(simulator.fps, needs_display=True)) as window:
            for picture in frames(simulator, agent, seeds):
                window.show(picture)
                if not window.is_open:
                    break
