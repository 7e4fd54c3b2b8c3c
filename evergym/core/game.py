"""A game: a simulator with two players, either of whom can be given to a fixed opponent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from gymnasium.spaces import Dict, Space
from pydantic import Field

from evergym.core.family import BUNDLED
from evergym.core.settings import OneOrMore, Settings
from evergym.core.simulator import Simulator
from evergym.core.task import Task

if TYPE_CHECKING:
    from evergym.policies.network import Network

PLAYERS = "player_0", "player_1"
"""A game's spaces, observations and actions are dicts with these keys. Its `rewards`, `success`
and any `infos` that differ between them have a column for each.
"""


class PlayerView(NamedTuple):
    """One way for a player to see the game."""

    space: Space[Any]
    observations: Any
    names: tuple[str, ...] | None = None


class Game(Simulator):
    """`observations` hold one view for each player. A policy made for another view gets that."""

    observation_space: Dict
    action_space: Dict

    def views_of(self, player: str) -> Sequence[PlayerView]:
        return [PlayerView(self.observation_space[player], self.observations[player])]

    def view_for(self, player: str, network: Network) -> PlayerView:
        """The one that a network fits. Raises if it fits none."""
        views, shape = self.views_of(player), network.observation_space.shape
        view = next((own for own in views if own.space.shape == shape), views[0])
        network.check_fits(view.space, self.action_space[player])
        return view


class GameOptions(Settings):
    player: Literal[0, 1] = Field(0, description="the one that you play, against an opponent")

    bodies: ClassVar[tuple[str, ...]] = ("player",)
    """What a player can be. Each has spaces of its own."""

    @classmethod
    def seating(cls, bodies: tuple[str, str]) -> dict[str, Any]:
        """The options for a match between these."""
        return {}

    def body_of(self, player: int) -> str:
        """The body that these options give to player 0 or 1."""
        return self.bodies[0]


class GameTask(Task):
    """The opponent matters only where one player is played alone, as in Gymnasium."""

    opponent: Annotated[tuple[str, ...], OneOrMore] = Field(
        (BUNDLED,),
        min_length=1,
        max_length=100_000,
        description="bundled, still, random, a run, a policy file or a pattern; several are a pool",
    )
    stage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="picks from the pool, first to last; unset, each reset draws one",
    )
