"""The settings of estimation-exploration."""

from typing import Annotated, Literal

from pydantic import Field

from evergym.algorithms.model_based.estimation_exploration.model import MAX_UNITS
from evergym.core.settings import OneOrMore
from evergym.policies.config import NetworkConfig


class EstimationExplorationConfig(NetworkConfig):
    """The settings of the three populations: the simulators, the tests and the controllers."""

    simulator: Literal["equations", "learned"] = Field(
        "learned",
        description="what a simulator is: the family's equations with unknown constants, "
        "or a learned model",
    )
    tests: Literal["best", "disagreement"] = Field(
        "best",
        description="what tests the real system: the best controller so far, or the one on which "
        "the simulators disagree most",
    )
    tests_per_trial: int = Field(
        1,
        ge=1,
        description="the number of disagreement tests before each real trial of the controller",
    )
    test_steps: int = Field(
        50,
        ge=1,
        le=1000,
        description="the number of steps over which the simulators' disagreement is measured",
    )
    simulators: int = Field(
        32, ge=5, le=256, description="the number of simulators in their population"
    )
    unknown: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the physical constants to estimate; [] for all"
    )
    reach: float = Field(
        3,
        gt=1,
        le=1000,
        description="the factor of its nominal value within which each constant is sought",
    )
    window: int = Field(
        4,
        ge=1,
        le=100,
        description="the number of steps that the equations predict from each recorded state",
    )
    fit_generations: int = Field(
        150,
        ge=1,
        description="the number of generations for which the constants evolve after each real "
        "episode",
    )
    units: int = Field(
        32, ge=0, le=MAX_UNITS, description="the number of nonlinear units in a learned model"
    )
    generations: int = Field(
        40,
        ge=1,
        description="the number of generations for which controllers evolve before each real trial",
    )
    population: int = Field(
        24, ge=3, le=4096, description="the number of controllers, or of tests, in a generation"
    )
    sigma: float = Field(
        1,
        gt=0,
        le=1e3,
        description="the initial step size of the search for a controller's weights",
    )
    judges: int = Field(
        4, ge=1, description="the number of the best simulators in which a controller is scored"
    )
    horizon: int = Field(
        1000, ge=1, le=100_000, description="the most steps in a simulated episode"
    )
    calm: float = Field(
        0, ge=0, description="the weight of a penalty on a controller's mean squared observation"
    )
