"""Moving peaks (Branke 1999), at a speed that changes."""

from typing import Annotated

import numpy as np
from pydantic import Field

from evergym.core.settings import OneOrMore, Settings

SIDE = 100.0
_HEIGHTS, _WIDTHS = (30.0, 70.0), (1.0, 12.0)


class PeaksConfig(Settings):
    dimensions: int = Field(2, ge=1, le=100)
    peaks: int = Field(10, ge=1, le=1000)
    speeds: Annotated[tuple[Annotated[float, Field(ge=0, le=SIDE)], ...], OneOrMore] = Field(
        (0.01, 0.1, 1, 0.1), min_length=1, description="shift at each change, in turn"
    )
    spell: int = Field(100, ge=1, description="changes at each speed")
    period: int = Field(1, ge=1, description="generations between changes")
    correlation: float = Field(0.9, ge=0, le=1, description="of a shift with the last: Branke's λ")
    height_severity: float = Field(7, ge=0, le=100, description="for a shift of 1")
    width_severity: float = Field(1, ge=0, le=100, description="for a shift of 1")


def _reflected(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.asarray(high - abs((values - low) % (2 * (high - low)) - (high - low)))


class MovingPeaks:
    """Cones in [0, 100]ⁿ that move, and change in height and width."""

    def __init__(self, config: PeaksConfig, rng: np.random.Generator) -> None:
        self.config, self.rng, self.changes = config, rng, 0
        self.centres = rng.uniform(0, SIDE, (config.peaks, config.dimensions))
        self.heights, self.widths = np.full(config.peaks, 50.0), rng.uniform(*_WIDTHS, config.peaks)
        self.headings = self._directions()

    def _directions(self) -> np.ndarray:
        draws = self.rng.standard_normal(self.centres.shape)
        return np.asarray(draws / np.linalg.norm(draws, axis=1, keepdims=True))

    @property
    def speed(self) -> float:
        speeds = self.config.speeds
        return speeds[self.changes // self.config.spell % len(speeds)]

    def change(self) -> None:
        config, speed, count = self.config, self.speed, self.config.peaks
        mixed = config.correlation * self.headings + (1 - config.correlation) * self._directions()
        self.headings = mixed / np.maximum(np.linalg.norm(mixed, axis=1, keepdims=True), 1e-12)
        moved = self.centres + speed * self.headings
        self.centres = _reflected(moved, 0, SIDE)
        self.headings[(moved < 0) | (moved > SIDE)] *= -1
        heights, widths = speed * self.rng.standard_normal((2, count))
        self.heights = _reflected(self.heights + config.height_severity * heights, *_HEIGHTS)
        self.widths = _reflected(self.widths + config.width_severity * widths, *_WIDTHS)
        self.changes += 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(points[:, None] - self.centres, axis=2)
        return np.asarray((self.heights - self.widths * distances).max(axis=1))
