"""Estimation-exploration's settings."""

from typing import Annotated, Literal

from pydantic import Field

from evergym.algorithms.model_based.estimation_exploration.model import MAX_UNITS
from evergym.core.settings import OneOrMore
from evergym.policies.config import NetworkConfig


class EEConfig(NetworkConfig):
    simulator: Literal["equations", "learned"] = Field(
        "learned", description="the family's equations with unknown constants, or a learned model"
    )
    tests: Literal["best", "disagreement"] = Field(
        "best", description="the best controller so far, or the one the simulators disagree on most"
    )
    tests_per_trial: int = Field(
        1, ge=1, description="tests of disagreement before each real trial of the controller"
    )
    test_steps: int = Field(50, ge=1, le=1000, description="over which disagreement is measured")
    simulators: int = Field(32, ge=5, le=256, description="in their population")
    unknown: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the constants to estimate; [] for all"
    )
    reach: float = Field(
        3, gt=1, le=1000, description="each constant is sought within this factor of its nominal"
    )
    window: int = Field(4, ge=1, le=100, description="steps predicted from each recorded state")
    fit_generations: int = Field(
        150, ge=1, description="of the simulators, after each real episode"
    )
    units: int = Field(32, ge=0, le=MAX_UNITS, description="nonlinear units in a learned model")
    generations: int = Field(40, ge=1, description="of the controllers, before each real episode")
    population: int = Field(24, ge=3, le=4096, description="of controllers, and of tests")
    sigma: float = Field(1, gt=0, le=1e3, description="of their weights, at first")
    judges: int = Field(4, ge=1, description="the best simulators, in which a controller is scored")
    horizon: int = Field(
        1000, ge=1, le=100_000, description="the most steps in a simulated episode"
    )
    calm: float = Field(0, ge=0, description="penalty on a controller's mean squared observation")
