"""The contract of a game: a simulator with two players, either of whom can be a fixed opponent."""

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
"""The keys of a game's spaces, observations and actions."""


class PlayerView(NamedTuple):
    """Holds one way for a player to observe the game.

    Args:
        space: The space of one observation.
        observations: A live batch, with an observation for each lane.
        names: A name for each entry of the flat observation.
    """

    space: Space[Any]
    observations: Any
    names: tuple[str, ...] | None = None


class Game(Simulator):
    """Simulates a game of two players. A family that `is_game` subclasses it.

    A subclass implements what any `Simulator` does, with these differences:

    - The spaces, `observations` and actions are dicts with the keys "player_0" and "player_1".
    - `rewards`, `success` and any `infos` that differ between the players have a column for each.

    `observations` holds one view of the game for each player. A game that offers other views too
    implements `views_of`, and a policy that was made for one of those is then given it.

    Args:
        num_lanes: The number of matches that are stepped together.
        task: The task that every lane starts with.
    """

    observation_space: Dict
    action_space: Dict

    def views_of(self, player: str) -> Sequence[PlayerView]:
        """Return every way in which a player, such as "player_0", can observe the game."""
        return [PlayerView(self.observation_space[player], self.observations[player])]

    def view_for(self, player: str, network: Network) -> PlayerView:
        """Return the player's view that a network fits. Raises `EvergymError` if it fits none."""
        views = self.views_of(player)
        shape = network.observation_space.shape
        matching = [view for view in views if view.space.shape == shape]
        view = matching[0] if matching else views[0]
        network.check_fits(view.space, self.action_space[player])
        return view


class GameOptions(Settings):
    """Holds the options that every game has. A game's own options derive from it.

    A game whose players can have different bodies sets `bodies`, and implements `seating` and
    `body_of`.

    Args:
        **values: A value for any of the fields. The rest keep their defaults.
    """

    player: Literal[0, 1] = Field(
        0, description="the player that you control; the task's opponent plays the other"
    )

    bodies: ClassVar[tuple[str, ...]] = ("player",)
    """The names of the bodies that a player can have. Each body has spaces of its own."""

    @classmethod
    def seating(cls, bodies: tuple[str, str]) -> dict[str, Any]:
        """Return the options for a match in which players 0 and 1 have these bodies."""
        return {}

    def body_of(self, player: int) -> str:
        """Return the body that these options give to player 0 or 1."""
        return self.bodies[0]


class GameTask(Task):
    """Adds the choice of an opponent to a task. A game's own task class derives from it.

    The opponent matters only where the user controls a single player, as in Gymnasium.

    Args:
        **values: A value for any of the fields. The rest keep their defaults.
    """

    opponent: Annotated[tuple[str, ...], OneOrMore] = Field(
        (BUNDLED,),
        min_length=1,
        max_length=100_000,
        description="the other player: bundled, still, random, a run, a policy file or a pattern "
        "of files; several make a pool",
    )
    stage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="which opponent of the pool to meet, from 0 for the first to 1 for the last; "
        "if unset, each reset draws one",
    )
