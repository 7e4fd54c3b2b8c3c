"""Minecraft2D's task, which is the world's size, resources and hazards, and its options."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self, override

import numpy as np
from pydantic import Field, field_validator, model_validator

from evergym.core.settings import OneOrMore, Seed, Settings
from evergym.core.task import Task
from evergym.envs.minecraft2d.tiles import TOP_LEVEL

MAX_SIZE = 128
MAX_VIEW = 31
_MIN_MEADOW_SIZE = 3
_MIN_WILD_SIZE = 16  # a smaller map is all clearing

_RESOURCES = ("logs", "cobblestone", "iron")
_DENSITIES = (*_RESOURCES, "water", "lava")

_DENSITY_MUTATION = 0.2
_MIN_MUTATED_DENSITY = 0.2
_MAX_MUTATED_DENSITY = 2

_Density = Annotated[float, Field(ge=0, le=4)]
_Level = Annotated[int, Field(ge=1, le=TOP_LEVEL)]


class MinecraftTask(Task):
    """A task of Minecraft2D: how its worlds are generated. Densities apply only in the wild.

    Args:
        size: The number of cells along a side of the world.
        terrain: "wild" for lakes, woods and mountains, or "meadow" for grass with one of each
            resource.
        logs: The density of logs, as a multiple of the usual one.
        cobblestone: The density of cobblestone, as a multiple of the usual one.
        iron: The density of iron ore, as a multiple of the usual one.
        water: The area of the lakes, as a multiple of the usual one.
        lava: The area of the pools of lava, as a multiple of the usual one.
        clock: The number of steps allowed for each level. None gives twice the size.
        layout_seed: A seed that fixes the world. With None, each reset draws one.
    """

    size: int = Field(
        64, ge=_MIN_MEADOW_SIZE, le=MAX_SIZE, description="the cells along a side of the world"
    )
    terrain: Literal["wild", "meadow"] = Field(
        "wild", description="the kind of world; 'meadow' is grass, with one of each resource"
    )
    logs: _Density = Field(1.0, description="the density of logs in the wild, times the usual")
    cobblestone: _Density = Field(
        1.0, description="the density of cobblestone in the wild, times the usual"
    )
    iron: _Density = Field(1.0, description="the density of iron ore in the wild, times the usual")
    water: _Density = Field(1.0, description="the area of the lakes, times the usual; 0 for none")
    lava: _Density = Field(1.0, description="the area of the lava, times the usual; 0 for none")
    clock: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="the steps allowed for each level; by default twice the size",
    )
    layout_seed: Seed | None = Field(
        None, description="a seed that fixes the world; unset, each reset draws one"
    )

    mutable: ClassVar = ("size", *_DENSITIES)

    @model_validator(mode="after")
    def _check_terrain(self) -> Self:
        if self.terrain == "meadow":
            for name in _DENSITIES:
                if getattr(self, name) != 1:
                    raise ValueError(f"a meadow has no {name} to set; use terrain='wild'")
        elif self.size < _MIN_WILD_SIZE:
            raise ValueError(
                f"a wild world of size {self.size} has no room for mountains; "
                f"use {_MIN_WILD_SIZE} or more, or terrain='meadow'"
            )
        for name in _RESOURCES:
            if getattr(self, name) == 0:
                raise ValueError(f"with no {name}, no world can be solved")
        return self

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draw a wild world of size 32 to 96, with each density from 0.5 to 1.5."""
        densities = rng.uniform(0.5, 1.5, len(_DENSITIES)).tolist()
        size = int(rng.integers(32, 97))
        return cls.simplest().replace(size=size, **dict(zip(_DENSITIES, densities, strict=True)))

    @override
    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """Return a task with the size moved by up to 10%, and each density by up to 0.2."""
        is_wild = self.terrain == "wild"
        changes: dict[str, float | None] = {"layout_seed": None}
        for name in fields or self.mutable:
            if name == "size":
                max_change = max(1, self.size // 10)
                size = self.size + int(rng.integers(-max_change, max_change + 1))
                min_size = _MIN_WILD_SIZE if is_wild else _MIN_MEADOW_SIZE
                changes[name] = min(max(size, min_size), MAX_SIZE)
            elif is_wild:
                density = getattr(self, name) + rng.uniform(-_DENSITY_MUTATION, _DENSITY_MUTATION)
                changes[name] = min(max(density, _MIN_MUTATED_DENSITY), _MAX_MUTATED_DENSITY)
        return self.replace(**changes)

    @override
    def with_layout(self, seed: int) -> Self:
        if self.layout_seed is not None:
            return self
        return self.replace(layout_seed=seed)

    @override
    def describe(self) -> dict[str, float]:
        return {name: float(getattr(self, name)) for name in self.mutable}


class MinecraftOptions(Settings):
    """The options of both Minecraft2D ids."""

    noun: ClassVar[str] = "option"

    observation: Literal["symbolic", "pixels"] = Field(
        "symbolic", description="the form of an observation: a one-hot vector, or an RGB picture"
    )
    view: int = Field(
        9, ge=3, le=MAX_VIEW, description="the cells across the player's window: an odd number"
    )
    reward_every: int = Field(
        1, ge=0, le=TOP_LEVEL, description="reward only every k-th level; 0 for no rewards"
    )
    reward_levels: Annotated[tuple[_Level, ...], OneOrMore] | None = Field(
        None, description="reward only these levels"
    )

    @field_validator("view")
    @classmethod
    def _check_view_is_odd(cls, view: int) -> int:
        if view % 2 == 0:
            raise ValueError("must be odd, so that the player is in the middle")
        return view

    @model_validator(mode="after")
    def _check_rewards(self) -> Self:
        if self.reward_levels is not None and self.reward_every != 1:
            raise ValueError("give reward_every or reward_levels, not both")
        return self
