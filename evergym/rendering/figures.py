"""Matplotlib figures as files and as frames of a film. Nothing here needs a display."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from evergym.storage.files import atomic_replacement, check_suffix

PICTURE_SUFFIXES = ".png", ".svg", ".pdf"


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    check_suffix(path, PICTURE_SUFFIXES)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_replacement(path) as draft:
        figure.savefig(draft)


class FigureRecorder:
    """Turns a figure into the frames of a film, and redraws only the artists that change.

    Args:
        figure: The figure. All but its changing artists are drawn once, now.
        changing: The artists that the caller will edit between frames.
    """

    def __init__(self, figure: Figure, changing: Sequence[Artist] = ()) -> None:
        self._canvas = FigureCanvasAgg(figure)
        self._changing = changing
        for artist in changing:
            artist.set_animated(True)  # this leaves it out of the background
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)

    def picture(self) -> np.ndarray:
        """Return the figure as it is now, as a uint8 array of height × width × RGB."""
        self._canvas.restore_region(self._background)
        for artist in self._changing:
            self._canvas.figure.draw_artist(artist)
        return np.array(self._canvas.buffer_rgba())[..., :3]
