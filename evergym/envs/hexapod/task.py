"""The Hexapod's task, which is the strength of each leg, and its options."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from evergym.core.errors import unknown_name_error
from evergym.core.settings import OneOrMore, Settings
from evergym.core.task import Task
from evergym.envs.hexapod import GOAL

_ROWS = "front", "middle", "back"
LEGS = tuple(f"{row}_{side}" for row in _ROWS for side in ("left", "right"))

_ALL = ["+".join(pair) for pair in itertools.combinations(LEGS, 2)]
_TEST = [f"{row}_left+{row}_right" for row in _ROWS]
SPLITS = {"train": [pair for pair in _ALL if pair not in _TEST], "test": _TEST, "all": _ALL}

_MUTATION = 0.25


def _strength() -> Any:
    return Field(1.0, ge=0, le=1, description="the share of its torque that this leg has")


class HexapodTask(Task):
    front_left: float = _strength()
    front_right: float = _strength()
    middle_left: float = _strength()
    middle_right: float = _strength()
    back_left: float = _strength()
    back_right: float = _strength()
    goal: float = Field(GOAL, gt=0, description="metres east, for success")

    mutable: ClassVar = LEGS
    landmarks: ClassVar = {f"{leg}_damage": 1 for leg in LEGS}

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Two legs, each of any strength."""
        return cls(**{str(leg): rng.uniform() for leg in rng.choice(LEGS, 2, replace=False)})

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """One leg gains or loses a quarter of its full strength."""
        leg = str(rng.choice(fields or LEGS))
        strength = getattr(self, leg)
        loses = strength == 1 or (strength > 0 and rng.random() < 0.75)
        return self.replace(**{leg: min(max(strength + (-1) ** loses * _MUTATION, 0), 1)})

    def describe(self) -> dict[str, float]:
        return {f"{leg}_damage": 1 - getattr(self, leg) for leg in LEGS}


class Options(Settings):
    noun: ClassVar[str] = "option"

    position: bool = Field(True, description="observe the torso's x and y")
    integrator: Literal["implicitfast", "rk4"] = Field(
        "implicitfast", description="the original's is rk4, which is slower"
    )


class NonstationaryOptions(Options):
    pairs: Annotated[tuple[str, ...], OneOrMore] = Field(
        ("train",),
        min_length=1,
        description="the legs that may fade: train, test, all, or as in front_left+back_right",
    )

    @field_validator("pairs")
    @classmethod
    def _check(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        for pair in pairs:
            if pair not in SPLITS:
                legs = pair.split("+")
                if strange := [leg for leg in legs if leg not in LEGS]:
                    raise unknown_name_error("leg or split", strange[0], [*LEGS, *SPLITS])
                if len(legs) != 2 or legs[0] == legs[1]:
                    raise ValueError("a pair is two different legs, as in front_left+back_right")
        return pairs
