"""The strategy on objective functions that move."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from evergym.algorithms.evolution.self_adaptive.peaks import SIDE, MovingPeaks, PeaksConfig
from evergym.algorithms.evolution.self_adaptive.strategy import (
    Population,
    StrategyConfig,
    breed,
    founders,
    select,
)
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Seed
from evergym.rendering.film import FILM_SUFFIXES
from evergym.storage.files import check_suffix

Objective = Callable[[np.ndarray, int], np.ndarray]
"""Takes a row for each point, and the generation. Gives each point's fitness: higher is better."""

# Tuned on the moving peaks, for the adaptive and the fixed strategies alike.
PEAKS_DEFAULTS: dict[str, Any] = {
    "parents": 6,
    "sigma": 3.0,
    "sigma_min": 0.02,
    "sigma_max": 20.0,
    "niche_radius": 18.0,
    "niche_size": 1,
}


class Generation(NamedTuple):
    children: Population
    fitness: np.ndarray
    parents: Population
    """Those chosen from the children, the fittest first."""


class TrackConfig(StrategyConfig):
    generations: int = Field(800, ge=1, le=1_000_000)
    seed: Seed = 0


@dataclass(frozen=True)
class Track:
    """Each array has a row for each generation."""

    best: np.ndarray
    """The fittest point."""

    fitness: np.ndarray
    sigma: np.ndarray
    """That point's fitness, and the geometric mean of its step sizes."""

    errors: np.ndarray | None = None
    """On the peaks: the mean shortfall, over evaluations, of the best since the last change."""

    @property
    def offline_error(self) -> float:
        if self.errors is None:
            raise EvergymError("the offline error needs the optimum, known only for the peaks")
        return float(self.errors.mean())


def _generations(
    objective: Objective, box: np.ndarray, config: TrackConfig
) -> Iterator[Generation]:
    rng = np.random.default_rng(config.seed)
    parents = founders(config, rng.uniform(box[:, 0], box[:, 1], (config.parents, len(box))))
    for generation in range(config.generations):
        children = breed(config, parents, rng)
        fitness = np.asarray(objective(children.positions.copy(), generation), float)
        if fitness.shape != (config.population,):
            raise EvergymError(
                f"the objective must give a number for each of its {config.population} rows; "
                f"it gave shape {fitness.shape}"
            )
        if np.isnan(fitness).any():
            raise EvergymError(f"the objective gave NaN in generation {generation}")
        parents = select(config, children, fitness)
        yield Generation(children, fitness, parents)


def _run(
    objective: Objective,
    bounds: Any,
    config: TrackConfig,
    out: str | Path | None,
    observe: Callable[[np.ndarray], None] = lambda fitness: None,
) -> Track:
    box = np.asarray(bounds, float)
    if box.shape[1:] != (2,) or not (np.isfinite(box).all() and (box[:, 0] < box[:, 1]).all()):
        raise EvergymError("bounds must be a (low, high) for each dimension")
    rows = []

    def steps() -> Iterator[Generation]:
        for generation in _generations(objective, box, config):
            _, fitness, parents = generation
            observe(fitness)
            rows.append((parents.positions[0], fitness.max(), np.exp(parents.log_sigmas[0].mean())))
            yield generation

    if out is None:
        for _ in steps():
            pass
    else:
        from evergym.algorithms.evolution.self_adaptive.ellipses import animate

        check_suffix(path := Path(out).expanduser(), FILM_SUFFIXES)
        if len(box) != 2:
            raise EvergymError(f"the ellipses are drawn in 2 dimensions, not {len(box)}")
        animate(path, objective, box, steps(), config)
    return Track(*map(np.array, zip(*rows, strict=True)))


def track(
    objective: Objective, bounds: Any, out: str | Path | None = None, **settings: Any
) -> Track:
    """Follow the maximum of `objective(points, generation)`, from random points within `bounds`.

    In two dimensions, `out` gets a film of the population's mutation ellipses.
    """
    return _run(objective, bounds, TrackConfig(**settings), out)


def track_peaks(out: str | Path | None = None, **settings: Any) -> Track:
    """`track` on Branke's moving peaks. It takes the settings of both."""
    for name in settings.keys() - (known := {*TrackConfig.model_fields, *PeaksConfig.model_fields}):
        raise unknown_name_error("setting", name, known)
    world = PeaksConfig(**{k: settings.pop(k) for k in PeaksConfig.model_fields if k in settings})
    config = TrackConfig(**PEAKS_DEFAULTS | settings)
    # The peaks have a stream of their own, so one seed gives every strategy the same world.
    peaks = MovingPeaks(world, np.random.default_rng([config.seed, 1]))
    errors, record = [], -np.inf

    def objective(points: np.ndarray, generation: int) -> np.ndarray:
        nonlocal record
        if peaks.changes < generation // world.period:
            peaks.change()
            record = -np.inf
        return peaks(points)

    def observe(fitness: np.ndarray) -> None:
        nonlocal record
        so_far = np.maximum(np.maximum.accumulate(fitness), record)
        errors.append(peaks.heights.max() - so_far.mean())
        record = so_far[-1]

    found = _run(objective, [(0, SIDE)] * world.dimensions, config, out, observe)
    return Track(found.best, found.fitness, found.sigma, np.array(errors))
