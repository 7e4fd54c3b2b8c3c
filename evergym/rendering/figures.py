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
    check_suffix(path, PICTURE_SUFFIXES)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_replacement(path) as draft:
        figure.savefig(draft)


class FigureRecorder:
    """Takes pictures of a figure, and redraws only the artists that change."""

    def __init__(self, figure: Figure, changing: Sequence[Artist] = ()) -> None:
        self.canvas, self.changing = FigureCanvasAgg(figure), changing
        for artist in changing:
            artist.set_animated(True)
        self.canvas.draw()
        self._still = self.canvas.copy_from_bbox(figure.bbox)

    def picture(self) -> np.ndarray:
        self.canvas.restore_region(self._still)
        for artist in self.changing:
            self.canvas.figure.draw_artist(artist)
        return np.array(self.canvas.buffer_rgba())[..., :3]
