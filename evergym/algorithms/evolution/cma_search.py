"""The `cma` package as a maximiser with restarts, whose state can be saved without pickle."""

import contextlib
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.settings import Settings

MAX_POPULATION, MAX_NUMBERS = 4096, 100_000
FULL_COVARIANCE_UP_TO = 500  # numbers; beyond, its updates take longer than the episodes
_SIGMA_RANGE = 1e-8, 1e6  # times the first sigma
_MAX_CONDITION = 1e12

# All that `ask` and `tell` carry from one generation to the next. Some exist only once it has run.
_CARRIED = (
    *("mean", "mean_old", "sigma", "pc", "pc2", "countiter", "countevals", "adapt_sigma.ps"),
    *("sm.C", "sm.B", "sm.D", "sm.last_update", "sm.count_tell"),
    *("sigma_vec.scaling", "sigma_vec.is_identity"),
)


class SearchConfig(Settings):
    population: int | None = Field(
        None, ge=3, le=MAX_POPULATION, description="at first; by default 4 + 3 ln(weights)"
    )
    selected: float = Field(0.5, gt=0, le=0.5, description="the share that the update follows")
    sigma: float = Field(0.5, gt=0, le=1e3, description="the step size at each start")
    patience: int | None = Field(
        None, ge=1, description="generations with no progress before a restart"
    )
    min_gain: float = Field(0, ge=0, description="progress is a record beaten by this share of it")
    growth: float = Field(2, ge=1, le=10, description="factor for the population at each restart")


class Search:
    def __init__(self, config: SearchConfig, start: np.ndarray, rng: np.random.Generator) -> None:
        self.config, self.start, self.rng = config, np.asarray(start, float), rng
        if len(start) > MAX_NUMBERS:
            raise EvergymError(f"cma-es takes {MAX_NUMBERS:,} weights at most, not {len(start):,}")
        self.restarts = 0
        self._begin()

    def _begin(self) -> None:
        import cma  # it loads matplotlib, which listing the algorithms should not

        config, size = self.config, max(len(self.start), 2)  # cma takes two numbers or more
        first = config.population or 4 + int(3 * np.log(size))
        self.population = round(
            min(first * config.growth ** min(self.restarts, 99), MAX_POPULATION)
        )
        options = {
            "popsize": self.population,
            "CMA_mu": max(1, int(config.selected * self.population + 1e-9)),
            "randn": lambda *shape: self.rng.standard_normal(shape),
            "seed": np.nan,  # leaves NumPy's global stream alone
            "CMA_diagonal": size > FULL_COVARIANCE_UP_TO,
            # Both alternatives carry candidates over to the next generation.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,
            "verbose": -9,
        }
        self._cma = cma.CMAEvolutionStrategy(np.resize(self.start, size), config.sigma, options)
        self._records: list[float] = []  # of a generation's best and median since this start
        self._stalled = 0

    @property
    def mean(self) -> np.ndarray:
        return np.array(self._cma.mean[: len(self.start)], np.float32)

    @property
    def sigma(self) -> float:
        return float(self._cma.sigma)

    def ask(self) -> np.ndarray:
        """A row for each candidate."""
        self._asked = self._cma.ask()
        return np.array(self._asked, np.float32)[:, : len(self.start)]

    def tell(self, fitness: np.ndarray) -> bool:
        """Takes the candidates' fitness. True if it is stuck, and should `restart`."""
        self._cma.tell(self._asked, (-fitness).tolist())
        now = np.array([fitness.max(), np.median(fitness)])
        records = np.array(self._records or now)
        gains = now - records > self.config.min_gain * abs(records)
        self._records = np.where(gains, now, records).tolist()
        self._stalled = 0 if gains.any() else self._stalled + 1
        patience = self.config.patience or 10 + 30 * len(self.start) / self.population
        return (
            self._stalled >= patience
            or not _SIGMA_RANGE[0] < self.sigma / self.config.sigma < _SIGMA_RANGE[1]
            or self._cma.sm.condition_number > _MAX_CONDITION
        )

    def restart(self) -> None:
        self.restarts += 1
        self._begin()

    def state(self) -> dict[str, Any]:
        carried = {}
        for name in _CARRIED:
            with contextlib.suppress(AttributeError):
                carried[name] = attrgetter(name)(self._cma)
        own = {"restarts": self.restarts, "records": self._records, "stalled": self._stalled}
        return {**own, "cma": carried}

    def restore(self, state: dict[str, Any]) -> None:
        self.restarts = state["restarts"]
        self._begin()
        if state["cma"]["countiter"]:
            self.tell(self.ask()[:, 0])  # its first generation sets up what later ones need
        self._records, self._stalled = state["records"], state["stalled"]
        for name, value in state["cma"].items():
            if name == "sm.B":
                value = np.asfortranarray(value)  # as LAPACK gives it; products round by layout
            owner, _, attribute = name.rpartition(".")
            setattr(getattr(self._cma, owner) if owner else self._cma, attribute, value)
