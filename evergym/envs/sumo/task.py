"""RoboSumo's task, which is the masses and the stakes, and its options."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from evergym.core.errors import unknown_name_error
from evergym.core.game import GameOptions, GameTask
from evergym.core.settings import OneOrMore
from evergym.envs.creatures.bodies import CREATURES
from evergym.envs.creatures.simulator import Integrator
from evergym.envs.sumo import BOUT_STEPS

View = Literal["original", "egocentric"]
_Mass = Annotated[float, Field(ge=0.5, le=100)]


class SumoTask(GameTask):
    masses: Literal["released", "paper"] = Field(
        "released", description="in the paper, an Ant is 1.3 Bugs, and a Spider is 3 Ants"
    )
    mass_0: _Mass | None = Field(None, description="of player 0 in kg, in place of its own")
    mass_1: _Mass | None = Field(None, description="of player 1")
    bout_steps: int = Field(BOUT_STEPS, ge=1, le=2**62, description="after these, it is a draw")
    prize: float = Field(2000, ge=0, description="for a win; a loss costs it, and a draw half")
    shaping: float = Field(1, ge=0, description="the weight of all other rewards")
    approach: float = Field(0.1, ge=0, description="the reward for 1 m/s towards the opponent")
    retreat: float = Field(0, ge=0, description="the cost of 1 m/s away from it")

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        """Each player weighs from 2 to 4 kg."""
        return cls.simplest().replace(mass_0=rng.uniform(2, 4), mass_1=rng.uniform(2, 4))

    def episode_steps(self) -> int:
        return self.bout_steps

    def describe(self) -> dict[str, float]:
        """What is unset counts as 0."""
        return dict.fromkeys(["stage", "mass_0", "mass_1"], 0.0) | super().describe()


class SumoOptions(GameOptions):
    noun: ClassVar[str] = "option"
    bodies: ClassVar[tuple[str, ...]] = tuple(CREATURES)

    creatures: Annotated[tuple[str, ...], OneOrMore] = Field(
        ("ant", "ant"),
        min_length=1,
        max_length=2,
        description="ant, bug or spider, for each player",
    )
    view: View = Field(
        "original", description="egocentric is smaller, and is learned from much sooner"
    )
    integrator: Integrator = Field(
        "implicitfast", description="the original's is rk4, which is slower"
    )

    @classmethod
    def seating(cls, bodies: tuple[str, str]) -> dict[str, Any]:
        return {"creatures": bodies}

    def body_of(self, player: int) -> str:
        return self.creatures[player]

    @field_validator("creatures")
    @classmethod
    def _check(cls, creatures: tuple[str, ...]) -> tuple[str, ...]:
        for name in creatures:
            if name not in CREATURES:
                raise unknown_name_error("creature", name, CREATURES)
        return creatures[0], creatures[-1]
