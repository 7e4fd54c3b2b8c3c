"""RoboSumo's task, which is the opponent, the masses and the rewards, and its options."""

from typing import Annotated, Any, ClassVar, Literal, Self, override

import numpy as np
from pydantic import Field, field_validator

from evergym.core.errors import unknown_name_error
from evergym.core.game import GameOptions, GameTask
from evergym.core.limits import MAX_STEPS
from evergym.core.settings import OneOrMore
from evergym.envs.creatures.bodies import CREATURES
from evergym.envs.creatures.physics import Integrator
from evergym.envs.sumo import BOUT_STEPS

View = Literal["original", "egocentric"]
_Mass = Annotated[float, Field(ge=0.5, le=100)]


class SumoTask(GameTask):
    """A task of `evergym/RoboSumo-v0`.

    Args:
        opponent: Whom one player meets when it is played alone: "bundled", "still", "random", a
            run, a policy file or a pattern. Several make a pool.
        stage: Which of the pool to meet, from 0 (the first) to 1. With None, each reset draws one.
        masses: The creatures' masses: those of the "released" code, or those of the "paper".
        mass_0: The mass of player 0 in kg, in place of its creature's.
        mass_1: The mass of player 1 in kg, in place of its creature's.
        bout_steps: The number of steps after which a bout is a draw.
        prize: The reward for a win. A loss costs as much, and a draw half as much.
        shaping: The weight of all rewards but the prize.
        approach: The reward for a step at 1 m/s towards the opponent.
        retreat: The cost of a step at 1 m/s away from the opponent.
    """

    masses: Literal["released", "paper"] = Field(
        "released",
        description="the creatures' masses; in the paper, an Ant is 1.3 Bugs and a Spider 3 Ants",
    )
    mass_0: _Mass | None = Field(
        None, description="the mass of player 0 in kg, in place of its creature's"
    )
    mass_1: _Mass | None = Field(
        None, description="the mass of player 1 in kg, in place of its creature's"
    )
    bout_steps: int = Field(
        BOUT_STEPS,
        ge=1,
        le=MAX_STEPS,
        description="the number of steps after which a bout is a draw",
    )
    prize: float = Field(
        2000, ge=0, description="the reward for a win; a loss costs as much, and a draw half"
    )
    shaping: float = Field(1, ge=0, description="the weight of all rewards but the prize")
    approach: float = Field(
        0.1, ge=0, description="the reward for a step at 1 m/s towards the opponent"
    )
    retreat: float = Field(
        0, ge=0, description="the cost of a step at 1 m/s away from the opponent"
    )

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        """Draw each player's mass from 2 to 4 kg."""
        return cls.simplest().replace(mass_0=rng.uniform(2, 4), mass_1=rng.uniform(2, 4))

    @override
    def episode_steps(self) -> int:
        return self.bout_steps

    @override
    def describe(self) -> dict[str, float]:
        """Return the task's numbers by name, with 0 for those that are unset."""
        return {"stage": 0.0, "mass_0": 0.0, "mass_1": 0.0} | super().describe()


class SumoOptions(GameOptions):
    """The options of `evergym/RoboSumo-v0`."""

    noun: ClassVar[str] = "option"
    bodies: ClassVar[tuple[str, ...]] = tuple(CREATURES)

    creatures: Annotated[tuple[str, ...], OneOrMore] = Field(
        ("ant", "ant"),
        min_length=1,
        max_length=2,
        description="each player's creature, or one for both: ant, bug or spider",
    )
    view: View = Field(
        "original",
        description="what a player observes; egocentric is smaller, and much quicker to learn from",
    )
    integrator: Integrator = Field(
        "implicitfast", description="MuJoCo's integrator; the original used rk4, which is slower"
    )

    @classmethod
    @override
    def seating(cls, bodies: tuple[str, str]) -> dict[str, Any]:
        return {"creatures": bodies}

    @override
    def body_of(self, player: int) -> str:
        return self.creatures[player]

    @field_validator("creatures")
    @classmethod
    def _check_creatures(cls, creatures: tuple[str, ...]) -> tuple[str, ...]:
        """Refuse an unknown creature, and give a single one to both players."""
        for name in creatures:
            if name not in CREATURES:
                raise unknown_name_error("creature", name, CREATURES)
        return creatures[0], creatures[-1]
