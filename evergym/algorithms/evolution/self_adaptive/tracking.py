"""`track` and `track_peaks`: the strategy on objective functions that move."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evergym.algorithms.evolution.self_adaptive.generations import (
    Generation,
    Objective,
    TrackConfig,
    evolve,
)
from evergym.algorithms.evolution.self_adaptive.peaks import BOX_SIDE, PeaksBenchmark, PeaksConfig
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.rendering.film import FILM_SUFFIXES
from evergym.storage.files import check_suffix

# The strategy's settings for `track_peaks`. They were tuned on the moving peaks, for the adaptive
# and the fixed strategies alike.
PEAKS_DEFAULTS: dict[str, Any] = {
    "parents": 6,
    "sigma": 3.0,
    "sigma_min": 0.02,
    "sigma_max": 20.0,
    "niche_radius": 18.0,
    "niche_size": 1,
}
_PEAKS_STREAM = 1  # joined to the run's seed, it seeds the peaks


@dataclass(frozen=True)
class Track:
    """The history of a run of `track` or `track_peaks`, with a row for each generation."""

    best: np.ndarray
    """The fittest point."""

    fitness: np.ndarray
    """That point's fitness."""

    sigma: np.ndarray
    """The geometric mean of that point's step sizes."""

    errors: np.ndarray | None = None
    """For the moving peaks only: how far the best fitness since the last change fell short of the
    optimum, as a mean over the generation's evaluations."""

    @property
    def offline_error(self) -> float:
        """The mean of `errors`, which is the usual score on the moving peaks. Lower is better."""
        if self.errors is None:
            raise EvergymError("the offline error needs the optimum, known only for the peaks")
        return float(self.errors.mean())


def track(
    objective: Objective, bounds: Any, out: str | Path | None = None, **settings: Any
) -> Track:
    """Follow the maximum of a moving objective with the self-adaptive evolution strategy.

    Args:
        objective: A function `objective(points, generation)`. It takes an array with a row for
            each point, and gives each point's fitness, where higher is better.
        bounds: A (low, high) for each dimension. The first parents are drawn at random within
            them, and later ones may leave.
        out: Where to write a film of the population's mutation ellipses, if anywhere. It needs two
            dimensions, and calls the objective again to draw it.
        **settings: The settings of the strategy, such as `order`, `generations` and `seed`.

    Returns:
        The fittest point of each generation, with its fitness and step size.
    """
    return _track(objective, bounds, TrackConfig(**settings), out)


def track_peaks(out: str | Path | None = None, **settings: Any) -> Track:
    """Run `track` on Branke's moving peaks, and measure its offline error.

    Args:
        out: Where to write a film of the population's mutation ellipses, if anywhere.
        **settings: The settings of the strategy, as for `track`, and those of the peaks, such as
            `peaks`, `dimensions` and `speeds`.

    Returns:
        What `track` gives, with each generation's error and the `offline_error`.
    """
    config, peaks_config = _split_settings(settings)
    # The peaks have a random stream of their own, so one seed gives every strategy the same peaks.
    benchmark = PeaksBenchmark(peaks_config, np.random.default_rng([config.seed, _PEAKS_STREAM]))
    bounds = [(0, BOX_SIDE)] * peaks_config.dimensions
    history = _track(benchmark.objective, bounds, config, out, on_fitness=benchmark.record_error)
    return replace(history, errors=np.array(benchmark.errors))


def _split_settings(settings: dict[str, Any]) -> tuple[TrackConfig, PeaksConfig]:
    """Sort the settings of `track_peaks` into those of the strategy and those of the peaks."""
    strategy_settings = dict(PEAKS_DEFAULTS)
    peaks_settings = {}
    for name, value in settings.items():
        if name in PeaksConfig.model_fields:
            peaks_settings[name] = value
        elif name in TrackConfig.model_fields:
            strategy_settings[name] = value
        else:
            known_names = {*TrackConfig.model_fields, *PeaksConfig.model_fields}
            raise unknown_name_error("setting", name, known_names)
    peaks_config = PeaksConfig(**peaks_settings)
    return TrackConfig(**strategy_settings), peaks_config


def _track(
    objective: Objective,
    bounds: Any,
    config: TrackConfig,
    out: str | Path | None,
    on_fitness: Callable[[np.ndarray], None] | None = None,
) -> Track:
    """Run the strategy, and film it if asked. `on_fitness` is given each generation's fitness."""
    bounds = _checked_bounds(bounds)
    best_positions = []
    best_fitness = []
    best_sigmas = []

    # The film draws the objective as it is at each generation, so it drives this generator itself.
    def recorded_generations() -> Iterator[Generation]:
        for generation in evolve(objective, bounds, config):
            if on_fitness is not None:
                on_fitness(generation.fitness)
            best_positions.append(generation.best_position)
            best_fitness.append(generation.fitness.max())
            best_sigmas.append(generation.best_sigma)
            yield generation

    if out is None:
        for _ in recorded_generations():
            pass
    else:
        # It loads matplotlib, which only a film needs.
        from evergym.algorithms.evolution.self_adaptive.ellipses import film_ellipses

        path = Path(out).expanduser()
        check_suffix(path, FILM_SUFFIXES)
        if len(bounds) != 2:
            raise EvergymError(f"the ellipses are drawn in 2 dimensions, not {len(bounds)}")
        film_ellipses(path, objective, bounds, recorded_generations(), config)
    return Track(np.array(best_positions), np.array(best_fitness), np.array(best_sigmas))


def _checked_bounds(bounds: Any) -> np.ndarray:
    """Give the user's bounds as an array with a row of (low, high) for each dimension."""
    array = np.asarray(bounds, float)
    has_pairs = array.shape[1:] == (2,)
    if not (has_pairs and np.isfinite(array).all() and (array[:, 0] < array[:, 1]).all()):
        raise EvergymError("bounds must be a (low, high) for each dimension")
    return array
