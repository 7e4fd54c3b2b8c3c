"""Writes pictures as a GIF or an MP4."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from evergym.core.errors import EvergymError
from evergym.storage.files import atomic_replacement, check_suffix

FILM_SUFFIXES = ".gif", ".mp4"
MAX_GIF_FRAMES = 3000  # a GIF is put together in memory
_GIF_COLOURS = 128


def _write_mp4(path: Path, pictures: Iterable[np.ndarray], fps: float) -> None:
    import imageio.v2 as imageio

    # "faststart" lets a browser begin to play before it has read the whole film.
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
        images.append(Image.fromarray(picture).quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE))
    milliseconds = 1000 / fps
    images[0].save(
        path, save_all=True, append_images=images[1:], duration=milliseconds, loop=0, optimize=False
    )


def write_film(path: Path, pictures: Iterable[np.ndarray], fps: float) -> None:
    """Write RGB pictures atomically as a film, in the format of the path's suffix."""
    write = _write_gif if check_suffix(path, FILM_SUFFIXES) == ".gif" else _write_mp4
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_replacement(path) as draft:
        write(draft, pictures, fps)
