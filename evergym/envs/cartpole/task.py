"""What a user can set on a cart-pole, in SI units.

A *task* holds what may change from one episode to the next: the constants, the start and the noise.
The *options* are fixed when the environment is made, because they decide its spaces and its reward.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from evergym.core.errors import EvergymError
from evergym.core.limits import MAX_STEPS
from evergym.core.settings import Settings
from evergym.core.task import Suite, Task
from evergym.envs.cartpole import SOLVED_STEPS

GRUAU_STEPS = 1000
"""The length of an episode in Gruau's fitness, and in his test of generalisation."""

_MAX_DAMPING = 100  # 1/s; steps of 0.01 s cannot follow a hinge that stops a pole much faster
_MUTATION_FACTOR = 1.1
_NOISY_BALANCE_EPISODES = 10

# The test of generalisation starts from every combination of these shares of the ranges of
# x, velocity, angle_1 and spin_1. A policy passes if it lasts from enough of the 625.
_START_RANGES = (2.16, 1.35, np.radians(3.6), np.radians(8.6))
_START_SHARES = (-0.9, -0.5, 0, 0.5, 0.9)
_STARTS_NEEDED = 200

_START_ENTRIES = "x, velocity, then each pole's angle and spin"

_Mass = Annotated[float, Field(ge=0.001, le=100)]
_Length = Annotated[float, Field(ge=0.01, le=5)]
_StateEntry = Annotated[float, Field(ge=-100, le=100)]


class PoleTask(Task):
    """The fields and the tests that the single and the double cart-pole share."""

    cart_mass: float = Field(1.0, ge=0.05, le=1000, description="the mass of the cart, in kg")
    mass_1: _Mass = Field(0.1, description="the mass of the first pole, in kg")
    half_length_1: _Length = Field(0.5, description="half the length of the first pole, in m")
    hinge_friction: float = Field(
        2e-6, ge=0, le=1, description="the viscous friction of each hinge, in N m s"
    )
    track_friction: float = Field(
        5e-4, ge=0, le=10, description="the friction between the cart and the track, in N"
    )
    start: tuple[_StateEntry, ...] = Field(
        (0.0, 0.0, 0.07, 0.0), description=f"the starting state: {_START_ENTRIES}"
    )
    start_noise: float = Field(
        0.0, ge=0, le=1, description="the standard deviation of each entry of the starting state"
    )
    sensor_noise: float = Field(
        0.0, ge=0, le=1, description="the standard deviation of the noise on each observed entry"
    )
    goal: int = Field(
        SOLVED_STEPS, ge=1, le=MAX_STEPS, description="the number of steps to survive for a success"
    )

    suite_names: ClassVar = ("balance", "generalisation")

    @property
    def poles(self) -> list[tuple[float, float]]:
        """The mass and the half length of each pole."""
        return [(self.mass_1, self.half_length_1)]

    @model_validator(mode="after")
    def _check_start_and_hinges(self) -> Self:
        poles = self.poles
        state_size = 2 + 2 * len(poles)
        if len(self.start) != state_size:
            raise ValueError(
                f"start has {len(self.start)} numbers; give {state_size}: {_START_ENTRIES}"
            )
        for mass, half_length in poles:
            max_friction = _MAX_DAMPING * mass * half_length**2 / 0.75  # the inertia is 4/3 m l²
            if self.hinge_friction > max_friction:
                raise ValueError(
                    f"hinge_friction must be at most {max_friction:.3g} "
                    f"for a pole of mass {mass:g} and half length {half_length:g}"
                )
        return self

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draw each constant within 30% of the standard one, and add a little noise to starts."""
        return cls.simplest().replace(start_noise=0.005).perturbed(rng, 0.3)

    @override
    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        """Return a task with each field moved by up to 10%, unless that would pass a limit."""
        task = self
        for name in fields or self.mutable:
            factor = _MUTATION_FACTOR ** rng.uniform(-1, 1)
            with contextlib.suppress(EvergymError):
                task = task.scaled({name: factor})
        return task

    @override
    def describe(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.mutable}

    @override
    def suite(self, name: str) -> Suite:
        if name == "balance":
            return self._balance_suite()
        if name == "generalisation":
            return self._generalisation_suite()
        return super().suite(name)

    def _balance_suite(self) -> Suite:
        """Return the test of lasting to the goal: once, or several times if there is noise."""
        is_noisy = self.start_noise > 0 or self.sensor_noise > 0
        episodes = _NOISY_BALANCE_EPISODES if is_noisy else 1
        return Suite([self] * episodes, max_steps=self.goal, needed=episodes)

    def _generalisation_suite(self) -> Suite:
        """Return Gruau's test of 625 starts. A second pole always starts upright and at rest."""
        second_pole = (0.0,) * (len(self.start) - len(_START_RANGES))
        values_of_each_entry = np.outer(_START_RANGES, _START_SHARES).tolist()
        tasks = [
            self.replace(start=start + second_pole, start_noise=0, goal=GRUAU_STEPS)
            for start in itertools.product(*values_of_each_entry)
        ]
        return Suite(tasks, max_steps=GRUAU_STEPS, needed=_STARTS_NEEDED)


class SinglePoleTask(PoleTask):
    """A task of `evergym/SingleCartPole-v0`. The defaults are the benchmark's.

    Args:
        cart_mass: The mass of the cart, in kg.
        mass_1: The mass of the pole, in kg.
        half_length_1: Half the length of the pole, in m.
        hinge_friction: The viscous friction of the hinge, in N m s.
        track_friction: The friction between the cart and the track, in N.
        start: The starting x, velocity, angle and spin (angular velocity).
        start_noise: The standard deviation of each entry of the starting state.
        sensor_noise: The standard deviation of the noise on each observed entry.
        goal: The number of steps to survive for a success.
    """

    mutable: ClassVar = ("cart_mass", "mass_1", "half_length_1")
    constants: ClassVar = (*mutable, "hinge_friction", "track_friction")


class DoublePoleTask(PoleTask):
    """A task of `evergym/DoubleCartPole-v0`. The defaults are the benchmark's.

    It has the fields of `SinglePoleTask`, which describe the cart and the first pole, and these.

    Args:
        mass_2: The mass of the second pole, in kg.
        half_length_2: Half the length of the second pole, in m.
        start: The starting x and velocity, then each pole's angle and spin (angular velocity).
    """

    mass_2: _Mass = Field(0.01, description="the mass of the second pole, in kg")
    half_length_2: _Length = Field(0.05, description="half the length of the second pole, in m")
    start: tuple[_StateEntry, ...] = Field(
        (0.0, 0.0, 0.07, 0.0, 0.0, 0.0), description=f"the starting state: {_START_ENTRIES}"
    )

    mutable: ClassVar = (*SinglePoleTask.mutable, "mass_2", "half_length_2")
    landmarks: ClassVar = {"length_ratio": 0.8}
    constants: ClassVar = (*mutable, "hinge_friction", "track_friction")

    @property
    @override
    def poles(self) -> list[tuple[float, float]]:
        return [*super().poles, (self.mass_2, self.half_length_2)]

    @override
    def describe(self) -> dict[str, float]:
        """Return the mutable fields, and the ratio of the shorter pole's length to the longer's.

        The nearer that ratio is to 1, the harder the task: a cart cannot steer equal poles apart.
        """
        shorter, longer = sorted([self.half_length_1, self.half_length_2])
        return super().describe() | {"length_ratio": shorter / longer}


class CartPoleOptions(Settings):
    """The options of both cart-poles."""

    noun: ClassVar[str] = "option"

    velocities: bool = Field(
        True, description="whether velocities are observed; without them, a policy needs memory"
    )
    pushes: int | None = Field(
        None,
        ge=2,
        le=1001,
        description="the number of discrete pushes from -10 N to 10 N; unset, force is continuous",
    )
    reward: Literal["survival", "gruau"] = Field(
        "survival",
        description="the reward: 'survival' pays 1 a step, 'gruau' makes a return Gruau's fitness",
    )
