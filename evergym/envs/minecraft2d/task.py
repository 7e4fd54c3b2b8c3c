"""Minecraft2D's task: the size of the world, its resources and its hazards."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from evergym.core.settings import OneOrMore, Seed, Settings
from evergym.core.task import Task
from evergym.envs.minecraft2d.tiles import TOP_LEVEL

MAX_SIZE, MAX_VIEW = 128, 31
_LEAST_WILD_SIZE = 16  # a smaller map is all clearing
_DENSITIES = "logs", "cobblestone", "iron", "water", "lava"

_Density = Annotated[float, Field(ge=0, le=4)]


class MinecraftTask(Task):
    size: int = Field(64, ge=3, le=MAX_SIZE, description="cells along a side")
    terrain: Literal["wild", "meadow"] = Field(
        "wild", description="'meadow' is grass, with one of each resource"
    )
    logs: _Density = Field(1.0, description="times the usual density, in the wild")
    cobblestone: _Density = Field(1.0, description="the same")
    iron: _Density = Field(1.0, description="the same")
    water: _Density = Field(1.0, description="0 for none; more raises the lakes")
    lava: _Density = Field(1.0, description="0 for none; more widens the pools")
    clock: int | None = Field(
        None, ge=1, le=100_000, description="steps for each level; by default twice the size"
    )
    layout_seed: Seed | None = Field(
        None, description="fixes the world; unset, each reset draws one"
    )

    mutable: ClassVar = "size", *_DENSITIES

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.terrain == "meadow":
            for name in _DENSITIES:
                if getattr(self, name) != 1:
                    raise ValueError(f"a meadow has no {name} to set; use terrain='wild'")
        elif self.size < _LEAST_WILD_SIZE:
            raise ValueError(
                f"a wild world of size {self.size} has no room for mountains; "
                f"use {_LEAST_WILD_SIZE} or more, or terrain='meadow'"
            )
        for name in _DENSITIES[:3]:
            if not getattr(self, name):
                raise ValueError(f"with no {name}, no world can be solved")
        return self

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        densities = dict(zip(_DENSITIES, rng.uniform(0.5, 1.5, 5).tolist(), strict=True))
        return cls.simplest().replace(size=int(rng.integers(32, 97)), **densities)

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """The size moves by up to 10%, and each density by up to 0.2."""
        wild, changes = self.terrain == "wild", dict[str, float | None](layout_seed=None)
        for name in fields or self.mutable:
            if name == "size":
                step = max(1, self.size // 10)
                size = self.size + int(rng.integers(-step, step + 1))
                changes[name] = min(max(size, _LEAST_WILD_SIZE if wild else 3), MAX_SIZE)
            elif wild:
                changes[name] = min(max(getattr(self, name) + rng.uniform(-0.2, 0.2), 0.2), 2)
        return self.replace(**changes)

    def with_layout(self, seed: int) -> Self:
        return self if self.layout_seed is not None else self.replace(layout_seed=seed)

    def describe(self) -> dict[str, float]:
        return {name: float(getattr(self, name)) for name in self.mutable}


class MinecraftOptions(Settings):
    noun: ClassVar[str] = "option"

    observation: Literal["symbolic", "pixels"] = Field("symbolic", description="or 'pixels'")
    view: int = Field(9, ge=3, le=MAX_VIEW, description="cells across the window: an odd number")
    reward_every: int = Field(
        1, ge=0, le=TOP_LEVEL, description="reward only every k-th level; 0 for none"
    )
    reward_levels: (
        Annotated[tuple[Annotated[int, Field(ge=1, le=TOP_LEVEL)], ...], OneOrMore] | None
    ) = Field(None, description="reward only these levels")

    @field_validator("view")
    @classmethod
    def _check_odd(cls, view: int) -> int:
        if view % 2 == 0:
            raise ValueError("must be odd, so that the player is in the middle")
        return view

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reward_levels is not None and self.reward_every != 1:
            raise ValueError("give reward_every or reward_levels, not both")
        return self
