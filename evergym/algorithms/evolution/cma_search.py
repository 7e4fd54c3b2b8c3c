"""The `cma` package as a maximiser with restarts, whose state can be saved without pickle."""

import contextlib
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.settings import Settings

MAX_POPULATION = 4096
MAX_DIMENSIONS = 100_000
# Beyond this many dimensions the covariance is diagonal: the updates of a full one would take
# longer than the episodes.
MAX_FULL_COVARIANCE_DIMENSIONS = 500
_MIN_CMA_DIMENSIONS = 2  # `cma` takes no fewer, so a search of one number is padded
_MAX_GROWTHS = 99  # restarts that grow the population; many more would overflow a float

# A search has degenerated once its sigma, as a multiple of the first, or the condition number of
# its covariance passes these limits.
_MIN_SIGMA_RATIO = 1e-8
_MAX_SIGMA_RATIO = 1e6
_MAX_CONDITION_NUMBER = 1e12

# All the attributes of a `cma.CMAEvolutionStrategy` that `ask` and `tell` carry from one
# generation to the next. Some exist only once it has run.
_SAVED_ATTRIBUTES = (
    "mean",
    "mean_old",
    "sigma",
    "pc",
    "pc2",
    "countiter",
    "countevals",
    "adapt_sigma.ps",
    "sm.C",
    "sm.B",
    "sm.D",
    "sm.last_update",
    "sm.count_tell",
    "sigma_vec.scaling",
    "sigma_vec.is_identity",
)


class CMASearchConfig(Settings):
    """The settings of a CMA-ES search and its restarts."""

    population: int | None = Field(
        None,
        ge=3,
        le=MAX_POPULATION,
        description="the number of candidates in a generation, before any restart; "
        "by default 4 + 3 ln(weights)",
    )
    selected: float = Field(
        0.5, gt=0, le=0.5, description="the share of the best candidates that the update follows"
    )
    sigma: float = Field(
        0.5, gt=0, le=1e3, description="the step size of the search at its start and each restart"
    )
    patience: int | None = Field(
        None, ge=1, description="the number of generations without progress before a restart"
    )
    min_gain: float = Field(
        0,
        ge=0,
        description="the share by which the best or median return must beat its record to count "
        "as progress",
    )
    growth: float = Field(
        2, ge=1, le=10, description="the factor that multiplies the population at each restart"
    )


class CMASearch:
    """Maximises a function by CMA-ES: `ask` for a generation, then `tell` its fitness.

    Args:
        config: The settings of the search.
        start: The mean from which the search, and each restart of it, begins.
        rng: The source of all its random numbers.
    """

    def __init__(
        self, config: CMASearchConfig, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        if len(start) > MAX_DIMENSIONS:
            raise EvergymError(
                f"cma-es takes {MAX_DIMENSIONS:,} weights at most, not {len(start):,}"
            )
        self.config = config
        self.start = np.asarray(start, float)
        self.rng = rng
        self.restarts = 0
        self._begin()

    def _begin(self) -> None:
        """Begin a search from the start, with a population that has grown with the restarts."""
        import cma  # it loads matplotlib, which listing the algorithms should not

        config = self.config
        dimensions = max(len(self.start), _MIN_CMA_DIMENSIONS)
        first_population = config.population or 4 + int(3 * np.log(dimensions))
        growth = config.growth ** min(self.restarts, _MAX_GROWTHS)
        self.population = round(min(first_population * growth, MAX_POPULATION))
        # The small term keeps a whole product from being rounded down by floating-point error.
        num_selected = max(1, int(config.selected * self.population + 1e-9))
        options = {
            "popsize": self.population,
            "CMA_mu": num_selected,
            "randn": lambda *shape: self.rng.standard_normal(shape),
            "seed": np.nan,  # leaves NumPy's global stream alone
            "CMA_diagonal": dimensions > MAX_FULL_COVARIANCE_DIMENSIONS,
            # The alternatives to these two carry candidates over to the next generation.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,
            "verbose": -9,
        }
        mean = np.resize(self.start, dimensions)
        self._cma = cma.CMAEvolutionStrategy(mean, config.sigma, options)
        # The records of a generation's best and median fitness, since this search began.
        self._records: list[float] = []
        self._stalled_generations = 0

    @property
    def mean(self) -> np.ndarray:
        """The mean of the search distribution."""
        return np.array(self._cma.mean[: len(self.start)], np.float32)

    @property
    def sigma(self) -> float:
        """The present step size."""
        return float(self._cma.sigma)

    def ask(self) -> np.ndarray:
        """Sample a generation, with a row for each candidate."""
        self._candidates = self._cma.ask()
        return np.array(self._candidates, np.float32)[:, : len(self.start)]

    def tell(self, fitness: np.ndarray) -> bool:
        """Update the search with the fitness of the candidates that `ask` last gave.

        Returns:
            Whether the search is stuck, and should `restart`.
        """
        self._cma.tell(self._candidates, (-fitness).tolist())  # `cma` minimises
        self._track_progress(fitness)
        return self._is_stuck()

    def _track_progress(self, fitness: np.ndarray) -> None:
        best_and_median = np.array([fitness.max(), np.median(fitness)])
        records = np.array(self._records) if self._records else best_and_median
        is_beaten = best_and_median - records > self.config.min_gain * abs(records)
        self._records = np.where(is_beaten, best_and_median, records).tolist()
        if is_beaten.any():
            self._stalled_generations = 0
        else:
            self._stalled_generations += 1

    def _is_stuck(self) -> bool:
        default_patience = 10 + 30 * len(self.start) / self.population
        patience = self.config.patience or default_patience
        sigma_ratio = self.sigma / self.config.sigma
        return (
            self._stalled_generations >= patience
            or not _MIN_SIGMA_RATIO < sigma_ratio < _MAX_SIGMA_RATIO
            or self._cma.sm.condition_number > _MAX_CONDITION_NUMBER
        )

    def restart(self) -> None:
        """Begin again from the start, with the population multiplied by `growth`."""
        self.restarts += 1
        self._begin()

    def state(self) -> dict[str, Any]:
        """Give all that `restore` needs, as arrays and JSON values."""
        attributes = {}
        for path in _SAVED_ATTRIBUTES:
            with contextlib.suppress(AttributeError):
                attributes[path] = attrgetter(path)(self._cma)
        return {
            "restarts": self.restarts,
            "records": self._records,
            "stalled": self._stalled_generations,
            "cma": attributes,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        self.restarts = state["restarts"]
        self._begin()
        if state["cma"]["countiter"] > 0:
            # `cma` sets up in its first generation what later ones need. Any fitness will do, as
            # all that it learns is overwritten.
            any_fitness = self.ask()[:, 0]
            self.tell(any_fitness)
        self._records = state["records"]
        self._stalled_generations = state["stalled"]
        for path, value in state["cma"].items():
            if path == "sm.B":
                # LAPACK gives it in this layout, and the rounding of products depends on that.
                value = np.asfortranarray(value)
            owner_name, _, attribute = path.rpartition(".")
            owner = getattr(self._cma, owner_name) if owner_name else self._cma
            setattr(owner, attribute, value)
