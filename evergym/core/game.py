"""A game: a simulator with two players, either of whom can be given to a fixed opponent."""

from typing import Annotated, Literal

from pydantic import Field

from evergym.core.settings import OneOrMore, Settings
from evergym.core.task import Task

PLAYERS = "player_0", "player_1"
"""A game's spaces, observations and actions are dicts with these keys. Its `rewards`, `success`
and any `infos` that differ between them have a column for each.
"""


class GameOptions(Settings):
    player: Literal[0, 1] = Field(0, description="the one that you play, against an opponent")


class GameTask(Task):
    """The opponent matters only where one player is played alone, as in Gymnasium."""

    opponent: Annotated[tuple[str, ...], OneOrMore] = Field(
        ("random",),
        min_length=1,
        max_length=100_000,
        description="still, random, a run, a policy file or a pattern of them; several are a pool",
    )
    stage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="picks from the pool, first to last; unset, each reset draws one",
    )
