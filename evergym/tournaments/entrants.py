"""Who takes part: the agents that a user's names stand for, each with its body."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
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
TRAITS = "body", "policy", "strategy"

Arena = Callable[[str, str], Environment]
"""Gives the game between two bodies."""


class Entrant(NamedTuple):
    name: str
    body: str
    policy: str
    strategy: str
    contestant: Contestant


def sources(name: str) -> list[tuple[Path, str | None]]:
    """Each run or file that a name matches, and the strategy that it asks for."""
    if found := matching_paths(name):
        return [(path, None) for path in found]
    path, _, strategy = name.rpartition(":")
    if not (path and (found := matching_paths(path))):
        raise EvergymError(f"agent {name!r} is not a run, RUN:STRATEGY, a policy file or {BUNDLED}")
    return [(path, strategy) for path in found]


def _entrant(
    name: str, strategy: str, own: Contestant, policy: Policy, games: Mapping[str, Game]
) -> Entrant:
    network = policy.network
    kind = "LSTM" if network.lstm is not None else "RNN" if network.recurrent else "MLP"
    for body, game in games.items():
        with suppress(EvergymError):
            game.view_for(PLAYERS[0], own.network)
            return Entrant(name, body, kind, strategy, own)
    sizes = f"{own.network.num_inputs} observations and {own.network.num_actions} actions"
    raise EvergymError(f"{name} has {sizes}, which fit none of {', '.join(games)}")


def _from_file(name: str, path: Path, chosen: str | None, games: Mapping[str, Game]) -> Entrant:
    policy = Policy.load(path)
    [strategy] = choose_strategies({"none": Frozen(policy)}, chosen).values()
    return _entrant(name, "none", Contestant(strategy, policy.network), policy, games)


def _entrants(name: str, games: Mapping[str, Game], arena: Arena) -> Iterator[Entrant]:
    if is_bundled(name):
        for body in games:
            for path in find_policies(name, "agent", arena(body, body).bundle):
                label = f"{BUNDLED} {body} {path.stem}".removesuffix(" default")
                yield _from_file(label, path, None, games)
        return
    for path, chosen in sources(name):
        if path.is_file():
            yield _from_file(str(path), path, chosen, games)
            continue
        run = Run(path)
        with closing(run.environment().simulator()) as probe:
            network = Network(probe.observation_space, probe.action_space, ())
        for kind, strategy in choose_strategies(run.strategies(), chosen).items():
            yield _entrant(
                f"{path}:{kind}", kind, Contestant(strategy, network), run.policy(), games
            )


def enter(names: Sequence[str], arena: Arena, bodies: Sequence[str]) -> list[Entrant]:
    """A run enters once for each of its strategies."""
    games = {body: cast(Game, arena(body, body).simulator()) for body in bodies}
    found: dict[str, Entrant] = {}
    for entrant in (own for name in names for own in _entrants(name, games, arena)):
        found[entrant.name] = entrant
        if len(found) > MAX_AGENTS:
            raise EvergymError(f"a tournament takes at most {MAX_AGENTS} agents")
    if len(found) < 2:
        raise EvergymError(f"a tournament needs two agents or more, not {len(found)}")
    return list(found.values())
