"""Who takes part in a tournament: the agents that a user's names stand for, each with its body."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, cast

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.family import BUNDLED
from evergym.core.game import PLAYERS, Game
from evergym.evaluation.adaptation import choose_strategies
from evergym.policies.files import find_policies, is_bundled, matching_paths
from evergym.policies.frozen import Frozen
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.rollout.matches import Contestant
from evergym.runs.saved import Run

MAX_AGENTS = 200

TRAITS = ("body", "policy", "strategy")
"""The fields of an entrant by which the results are grouped."""

type GameFactory = Callable[[str, str], Environment]
"""Makes the game between two bodies."""


class Entrant(NamedTuple):
    """An agent in a tournament.

    Attributes:
        name: Its name in the results.
        body: The body that its network fits, such as "ant".
        policy: Its network's architecture: "MLP", "RNN" or "LSTM".
        strategy: The name of the way in which it adapts between rounds.
        contestant: What plays its games.
    """

    name: str
    body: str
    policy: str
    strategy: str
    contestant: Contestant


def find_agent_paths(name: str) -> list[tuple[Path, str | None]]:
    """Return each run or file that a name matches, with the strategy of a "RUN:STRATEGY"."""
    if paths := matching_paths(name):
        return [(path, None) for path in paths]
    pattern, _, strategy = name.rpartition(":")
    paths = matching_paths(pattern) if pattern else []
    if not paths:
        raise EvergymError(f"agent {name!r} is not a run, RUN:STRATEGY, a policy file or {BUNDLED}")
    return [(path, strategy) for path in paths]


def load_entrants(
    names: Sequence[str], make_game: GameFactory, bodies: Sequence[str]
) -> list[Entrant]:
    """Load the agents that a user named. A run enters once for each of its strategies.

    Args:
        names: The agents, as `tournament` takes them. One that is named twice enters once.
        make_game: Makes the game between two bodies.
        bodies: The bodies that the game has.
    """
    games = {body: cast(Game, make_game(body, body).simulator()) for body in bodies}
    entrants: dict[str, Entrant] = {}
    for name in names:
        for entrant in _load_named(name, games, make_game):
            entrants[entrant.name] = entrant
            if len(entrants) > MAX_AGENTS:
                raise EvergymError(f"a tournament takes at most {MAX_AGENTS} agents")
    if len(entrants) < 2:
        raise EvergymError(f"a tournament needs two agents or more, not {len(entrants)}")
    return list(entrants.values())


def _load_named(name: str, games: Mapping[str, Game], make_game: GameFactory) -> Iterator[Entrant]:
    """Yield the entrants that one name stands for. `games` holds a game for each body."""
    if is_bundled(name):
        for body in games:
            for path in find_policies(name, "agent", make_game(body, body).bundle):
                label = f"{BUNDLED} {body} {path.stem}".removesuffix(" default")
                yield _load_policy_file(label, path, None, games)
        return
    for path, chosen_strategy in find_agent_paths(name):
        if path.is_file():
            yield _load_policy_file(str(path), path, chosen_strategy, games)
        else:
            yield from _load_run(path, chosen_strategy, games)


def _load_policy_file(
    name: str, path: Path, chosen_strategy: str | None, games: Mapping[str, Game]
) -> Entrant:
    policy = Policy.load(path)
    [strategy] = choose_strategies({"none": Frozen(policy)}, chosen_strategy).values()
    body = _fitting_body(name, policy.network, games)
    return Entrant(name, body, _architecture(policy), "none", Contestant(strategy, policy.network))


def _load_run(
    path: Path, chosen_strategy: str | None, games: Mapping[str, Game]
) -> Iterator[Entrant]:
    run = Run(path)
    # A meta-learner's policy takes more inputs than the game gives, so a plain network stands for
    # the spaces that the run trained on.
    with closing(run.environment().simulator()) as simulator:
        network = Network(simulator.observation_space, simulator.action_space, ())
    for strategy_name, strategy in choose_strategies(run.strategies(), chosen_strategy).items():
        name = f"{path}:{strategy_name}"
        architecture = _architecture(run.policy())
        body = _fitting_body(name, network, games)
        yield Entrant(name, body, architecture, strategy_name, Contestant(strategy, network))


def _architecture(policy: Policy) -> str:
    if policy.network.lstm is not None:
        return "LSTM"
    return "RNN" if policy.network.recurrent else "MLP"


def _fitting_body(name: str, network: Network, games: Mapping[str, Game]) -> str:
    """Return the first body whose observations and actions fit an agent's network."""
    for body, game in games.items():
        try:
            game.view_for(PLAYERS[0], network)
        except EvergymError:
            continue
        return body
    sizes = f"{network.num_inputs} observations and {network.num_actions} actions"
    raise EvergymError(f"{name} has {sizes}, which fit none of {', '.join(games)}")
