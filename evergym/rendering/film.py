"""Writes pictures as a GIF or an MP4."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from evergym.core.errors import EvergymError
from evergym.storage.files import atomic_replacement, check_suffix

MAX_GIF_FRAMES = 3000  # a GIF is put together in memory
FILM_SUFFIXES = ".gif", ".mp4"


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
        if len(images) == MAX_GIF_FRAMES:
            raise EvergymError(
                f"a GIF holds at most {MAX_GIF_FRAMES} frames; write an .mp4 instead"
            )
        images.append(Image.fromarray(picture).quantize(128, Image.Quantize.FASTOCTREE))
    images[0].save(
        path, save_all=True, append_images=images[1:], duration=1000 / fps, loop=0, optimize=False
    )


def write_film(path: Path, pictures: Iterable[np.ndarray], fps: float) -> None:
    write = _write_gif if check_suffix(path, FILM_SUFFIXES) == ".gif" else _write_mp4
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_replacement(path) as draft:
        write(draft, pictures, fps)
