"""The moving peaks benchmark (Branke 1999), at a speed that changes, and its offline error."""

from typing import Annotated

import numpy as np
from pydantic import Field

from evergym.core.settings import OneOrMore, Settings

BOX_SIDE = 100.0
_INITIAL_HEIGHT = 50.0
_HEIGHT_RANGE = (30.0, 70.0)
_WIDTH_RANGE = (1.0, 12.0)  # Branke's "width" is the slope of a cone
_MIN_NORM = 1e-12


class PeaksConfig(Settings):
    """The settings of the moving peaks."""

    dimensions: int = Field(
        2, ge=1, le=100, description="the number of dimensions of the space that the peaks move in"
    )
    peaks: int = Field(10, ge=1, le=1000, description="the number of peaks")
    speeds: Annotated[tuple[Annotated[float, Field(ge=0, le=BOX_SIDE)], ...], OneOrMore] = Field(
        (0.01, 0.1, 1, 0.1),
        min_length=1,
        description="the distances that a peak shifts at each change, which are used in turn",
    )
    spell: int = Field(100, ge=1, description="the number of changes for which each speed lasts")
    period: int = Field(
        1, ge=1, description="the number of generations between changes of the peaks"
    )
    correlation: float = Field(
        0.9, ge=0, le=1, description="the correlation of a peak's shift with its last (Branke's λ)"
    )
    height_severity: float = Field(
        7,
        ge=0,
        le=100,
        description="the standard deviation of a change in a peak's height, at a speed of 1",
    )
    width_severity: float = Field(
        1,
        ge=0,
        le=100,
        description="the standard deviation of a change in a peak's width, at a speed of 1",
    )


class MovingPeaks:
    """Cones in [0, 100]ⁿ that move, and change in height and width."""

    def __init__(self, config: PeaksConfig, rng: np.random.Generator) -> None:
        self.config = config
        self.rng = rng
        self.num_changes = 0
        self.centres = rng.uniform(0, BOX_SIDE, (config.peaks, config.dimensions))
        self.heights = np.full(config.peaks, _INITIAL_HEIGHT)
        self.widths = rng.uniform(*_WIDTH_RANGE, config.peaks)
        self.headings = self._random_directions()

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Give the fitness of each row: the height of the highest cone at that point."""
        distances = np.linalg.norm(points[:, None] - self.centres, axis=2)
        return np.asarray((self.heights - self.widths * distances).max(axis=1))

    @property
    def speed(self) -> float:
        """The distance that each peak will shift at the next change."""
        speeds = self.config.speeds
        spells_completed = self.num_changes // self.config.spell
        return speeds[spells_completed % len(speeds)]

    def change(self) -> None:
        """Shift every peak, and change its height and width. All three bounce off their limits."""
        config = self.config
        speed = self.speed

        random_headings = self._random_directions()
        headings = config.correlation * self.headings + (1 - config.correlation) * random_headings
        norms = np.linalg.norm(headings, axis=1, keepdims=True)
        self.headings = headings / np.maximum(norms, _MIN_NORM)
        centres = self.centres + speed * self.headings
        self.centres = _reflect(centres, 0, BOX_SIDE)
        self.headings[(centres < 0) | (centres > BOX_SIDE)] *= -1

        height_noise, width_noise = speed * self.rng.standard_normal((2, config.peaks))
        heights = self.heights + config.height_severity * height_noise
        widths = self.widths + config.width_severity * width_noise
        self.heights = _reflect(heights, *_HEIGHT_RANGE)
        self.widths = _reflect(widths, *_WIDTH_RANGE)
        self.num_changes += 1

    def _random_directions(self) -> np.ndarray:
        vectors = self.rng.standard_normal(self.centres.shape)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _reflect(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Fold values into [low, high], as if they had bounced between its ends."""
    span = high - low
    return np.asarray(high - abs((values - low) % (2 * span) - span))


class PeaksBenchmark:
    """The moving peaks as an objective that changes with the generations, and its errors."""

    def __init__(self, config: PeaksConfig, rng: np.random.Generator) -> None:
        self.peaks = MovingPeaks(config, rng)
        self.errors: list[float] = []  # for each generation
        self._best_since_change = -np.inf

    def objective(self, points: np.ndarray, generation: int) -> np.ndarray:
        """Give the fitness of each point, after changing the peaks if that is due."""
        if self.peaks.num_changes < generation // self.peaks.config.period:
            self.peaks.change()
            self._best_since_change = -np.inf
        return self.peaks(points)

    def record_error(self, fitness: np.ndarray) -> None:
        """Note a generation's error, from the fitness of its points in the order of evaluation.

        After each evaluation, the error is how far the best fitness since the last change falls
        short of the optimum. A generation's is the mean over its evaluations.
        """
        best_so_far = np.maximum(np.maximum.accumulate(fitness), self._best_since_change)
        self.errors.append(self.peaks.heights.max() - best_so_far.mean())
        self._best_since_change = best_so_far[-1]
