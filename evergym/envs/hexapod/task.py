"""The Hexapod's task, which is the strength of each leg, and its options."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, override

import numpy as np
from pydantic import Field, field_validator

from evergym.core.errors import unknown_name_error
from evergym.core.settings import OneOrMore, Settings
from evergym.core.task import Task
from evergym.envs.hexapod import GOAL

LEGS = ("front_left", "front_right", "middle_left", "middle_right", "back_left", "back_right")

_ALL_PAIRS = ["+".join(pair) for pair in itertools.combinations(LEGS, 2)]
_TEST_PAIRS = ["front_left+front_right", "middle_left+middle_right", "back_left+back_right"]
SPLITS = {
    "train": [pair for pair in _ALL_PAIRS if pair not in _TEST_PAIRS],
    "test": _TEST_PAIRS,
    "all": _ALL_PAIRS,
}
"""The pairs of legs that fade in training and in testing, as in Al-Shedivat et al. (2018)."""

_MUTATION_SIZE = 0.25
_CHANCE_OF_WEAKENING = 0.75


def _strength_field(leg: str) -> Any:
    return Field(1.0, ge=0, le=1, description=f"the {leg} leg's share of its full torque")


class HexapodTask(Task):
    """A task of the Hexapod: the strength of each leg, from 0 (limp) to 1 (its full torque).

    Args:
        front_left: The strength of the front left leg.
        front_right: The strength of the front right leg.
        middle_left: The strength of the middle left leg.
        middle_right: The strength of the middle right leg.
        back_left: The strength of the back left leg.
        back_right: The strength of the back right leg.
        goal: The distance to run east for a success, in m.
    """

    front_left: float = _strength_field("front left")
    front_right: float = _strength_field("front right")
    middle_left: float = _strength_field("middle left")
    middle_right: float = _strength_field("middle right")
    back_left: float = _strength_field("back left")
    back_right: float = _strength_field("back right")
    goal: float = Field(GOAL, gt=0, description="the distance to run east for a success, in m")

    mutable: ClassVar = LEGS
    landmarks: ClassVar = {f"{leg}_damage": 1 for leg in LEGS}

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draw two legs, and a strength for each."""
        weak_legs = rng.choice(LEGS, 2, replace=False)
        return cls(**{str(leg): rng.uniform() for leg in weak_legs})

    @override
    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """Return a task in which one leg has gained or lost a quarter of its full strength."""
        leg = str(rng.choice(fields or LEGS))
        strength = getattr(self, leg)
        weakens = strength == 1 or (strength > 0 and rng.random() < _CHANCE_OF_WEAKENING)
        change = -_MUTATION_SIZE if weakens else _MUTATION_SIZE
        return self.replace(**{leg: min(max(strength + change, 0), 1)})

    @override
    def describe(self) -> dict[str, float]:
        return {f"{leg}_damage": 1 - getattr(self, leg) for leg in LEGS}


class HexapodOptions(Settings):
    """The options of `evergym/Hexapod-v0`."""

    noun: ClassVar[str] = "option"

    position: bool = Field(True, description="whether the torso's x and y are observed")
    integrator: Literal["implicitfast", "rk4"] = Field(
        "implicitfast", description="MuJoCo's integrator; the original used rk4, which is slower"
    )


class NonstationaryOptions(HexapodOptions):
    """The options of `evergym/HexapodNonstationary-v0`."""

    pairs: Annotated[tuple[str, ...], OneOrMore] = Field(
        ("train",),
        min_length=1,
        description="the pairs that may fade: train, test, all, or one like front_left+back_right",
    )

    @field_validator("pairs")
    @classmethod
    def _check_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        for pair in pairs:
            if pair in SPLITS:
                continue
            legs = pair.split("+")
            for leg in legs:
                if leg not in LEGS:
                    raise unknown_name_error("leg or split", leg, [*LEGS, *SPLITS])
            if len(legs) != 2 or legs[0] == legs[1]:
                raise ValueError("a pair is two different legs, as in front_left+back_right")
        return pairs
