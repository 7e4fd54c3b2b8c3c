"""The cart-pole's task: its constants, start and noise, in SI units."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from evergym.core.errors import EvergymError
from evergym.core.settings import Settings
from evergym.core.task import Suite, Task
from evergym.envs.cartpole import SOLVED_STEPS

GRUAU_STEPS = 1000
_MAX_DAMPING = 100  # 1/s; steps of 0.01 s cannot follow a hinge that stops a pole much faster
_NOISY_STARTS = 10

# Gruau's test starts from -0.9, -0.5, 0, 0.5 and 0.9 of these x, x', angle and spin.
_START_RANGES = 2.16, 1.35, np.radians(3.6), np.radians(8.6)
_START_SHARES = -0.9, -0.5, 0, 0.5, 0.9

_Mass = Annotated[float, Field(ge=0.001, le=100)]
_Length = Annotated[float, Field(ge=0.01, le=5)]
_Entry = Annotated[float, Field(ge=-100, le=100)]


class PoleTask(Task):
    cart_mass: float = Field(1.0, ge=0.05, le=1000, description="kg")
    mass_1: _Mass = Field(0.1, description="of the first pole, kg")
    half_length_1: _Length = Field(0.5, description="of the first pole, m")
    hinge_friction: float = Field(2e-6, ge=0, le=1, description="N m s")
    track_friction: float = Field(5e-4, ge=0, le=10, description="N")
    start: tuple[_Entry, ...] = Field(
        (0.0, 0.0, 0.07, 0.0), description="x, velocity, then each pole's angle and spin"
    )
    start_noise: float = Field(0.0, ge=0, le=1, description="deviation of each entry of the start")
    sensor_noise: float = Field(0.0, ge=0, le=1, description="deviation of each observed entry")
    goal: int = Field(SOLVED_STEPS, ge=1, le=2**62, description="actions to last, for success")

    suite_names: ClassVar = "balance", "generalisation"

    @property
    def poles(self) -> list[tuple[float, float]]:
        """The mass and half length of each."""
        return [(self.mass_1, self.half_length_1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.start) != (size := 2 + 2 * len(self.poles)):
            raise ValueError(
                f"start has {len(self.start)} numbers; give {size}: "
                "x, velocity, then each pole's angle and spin"
            )
        for mass, length in self.poles:
            if self.hinge_friction > (most := _MAX_DAMPING * mass * length**2 / 0.75):
                raise ValueError(
                    f"hinge_friction must be at most {most:.3g} "
                    f"for a pole of mass {mass:g} and half length {length:g}"
                )
        return self

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Each constant within 30% of the standard one, and a little noise in the start."""
        return cls.simplest().replace(start_noise=0.005).perturbed(rng, 0.3)

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """Each field moves by up to 10%, or stays where that would pass a limit."""
        task = self
        for name in fields or self.mutable:
            with contextlib.suppress(EvergymError):
                task = task.scaled({name: 1.1 ** rng.uniform(-1, 1)})
        return task

    def describe(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.mutable}

    def suite(self, name: str) -> Suite:
        if name == "balance":
            count = _NOISY_STARTS if self.start_noise or self.sensor_noise else 1
            return Suite([self] * count, self.goal, count)
        if name == "generalisation":
            rest = (0.0,) * (len(self.start) - len(_START_RANGES))
            starts = itertools.product(*np.outer(_START_RANGES, _START_SHARES).tolist())
            tasks = [self.replace(start=s + rest, start_noise=0, goal=GRUAU_STEPS) for s in starts]
            return Suite(tasks, GRUAU_STEPS, 200)
        return super().suite(name)


class SinglePoleTask(PoleTask):
    mutable: ClassVar = "cart_mass", "mass_1", "half_length_1"
    constants: ClassVar = *mutable, "hinge_friction", "track_friction"


class DoublePoleTask(PoleTask):
    mass_2: _Mass = Field(0.01, description="of the second pole, kg")
    half_length_2: _Length = Field(0.05, description="of the second pole, m")
    start: tuple[_Entry, ...] = Field(
        (0.0, 0.0, 0.07, 0.0, 0.0, 0.0), description=PoleTask.model_fields["start"].description
    )

    mutable: ClassVar = *SinglePoleTask.mutable, "mass_2", "half_length_2"
    landmarks: ClassVar = {"length_ratio": 0.8}
    constants: ClassVar = *mutable, "hinge_friction", "track_friction"

    @property
    def poles(self) -> list[tuple[float, float]]:
        return [*super().poles, (self.mass_2, self.half_length_2)]

    def describe(self) -> dict[str, float]:
        """The nearer the lengths, the harder: a cart cannot steer two equal poles apart."""
        short, long = sorted([self.half_length_1, self.half_length_2])
        return super().describe() | {"length_ratio": short / long}


class CartPoleOptions(Settings):
    noun: ClassVar[str] = "option"

    velocities: bool = Field(True, description="observe them; without, a policy needs memory")
    pushes: int | None = Field(
        None, ge=2, le=1001, description="this many discrete pushes, from -10 N to 10 N"
    )
    reward: Literal["survival", "gruau"] = Field(
        "survival", description="'gruau' makes an episode's return Gruau's fitness"
    )
