"""Every pair of agents plays, and the results give ratings and drive an evolution."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from openskill.models import ThurstoneMostellerFull
from pydantic import Field

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.game import GameOptions
from evergym.core.limits import thread_count
from evergym.core.settings import Seed, Settings
from evergym.policies.files import is_bundled
from evergym.registry import environments
from evergym.rendering.pages import SUFFIXES
from evergym.rollout.matches import GameBatch, game_results, play_games
from evergym.rollout.workers import current_workers
from evergym.runs.config import settings_types, sort_settings
from evergym.runs.outputs import output_file
from evergym.runs.progress import progress_bar
from evergym.runs.saved import Run
from evergym.tournaments import evolution
from evergym.tournaments.entrants import TRAITS, Arena, Entrant, enter, sources
from evergym.tournaments.page import write_tournament

DEFAULT_GAME = "evergym/RoboSumo-v0"
MAX_BOUTS = 10_000_000
_LANES = 100  # in one heat; a meta-learner's history can take 15 MB in each


class Rules(Settings):
    games: int = Field(ge=1, le=10_000)
    rounds: int = Field(ge=1, le=1000)
    bouts: int = Field(ge=1, le=1000)
    population: int = Field(ge=2, le=1_000_000)
    epochs: int = Field(ge=1, le=1000)
    epoch_games: int = Field(ge=1, le=100_000)
    seed: Seed

    def check_size(self, games: int) -> None:
        if (bouts := games * self.rounds * self.bouts) > MAX_BOUTS:
            raise EvergymError(f"that is {bouts:,} bouts, and the limit is {MAX_BOUTS:,}")


def _arena(names: Sequence[str], env: str | None, changes: dict[str, Any]) -> tuple[Arena, Any]:
    """The task is the first run's, since its critic has learned those rewards."""
    paths = (path for name in names if not is_bundled(name) for path, _ in sources(name))
    first = next((Run(path).config for path in paths if path.is_dir()), None)
    env_id = environments.full_id(env or (first.env if first else DEFAULT_GAME))
    own = first.task if first and first.env == env_id else {}
    task = environments.game_environment(env_id, task=own).task
    given = sort_settings(changes, settings_types(None, env_id))
    kind = cast(type[GameOptions], environments.options_type(env_id))
    seating = kind.seating((kind.bodies[0], kind.bodies[0]))
    for name in {*given["options"], *given["task"]} & {*seating, "player", "opponent", "stage"}:
        raise EvergymError(f"a tournament takes no {name}: that follows from the agents")
    task = task.replace(opponent="still", stage=None).updated(given["task"])

    def arena(*bodies: Any) -> Environment:
        return environments.game_environment(
            env_id, task=task, **given["options"], **kind.seating(bodies)
        )

    return arena, kind.bodies


class Organiser:
    """Plays games between entrants, in heats of the same two bodies."""

    def __init__(
        self, entrants: list[Entrant], arena: Arena, rules: Rules, threads: int, progress: bool
    ) -> None:
        self.entrants, self.arena, self.rules = entrants, arena, rules
        self.threads, self.progress = threads, progress
        self.rng = np.random.default_rng(rules.seed)

    def play(self, pairs: np.ndarray) -> np.ndarray:
        """The bouts won, by [game, round, place in the pair]."""
        rules, bodies = self.rules, np.array([own.body for own in self.entrants])
        swapped = bodies[pairs[:, 0]] > bodies[pairs[:, 1]]
        pairs = np.where(swapped[:, None], pairs[:, ::-1], pairs)
        kinds, groups = np.unique(bodies[pairs], axis=0, return_inverse=True)
        heats, places = [], []
        for group, kind in enumerate(kinds.tolist()):
            env, chosen = self.arena(*kind), np.flatnonzero(groups == group)
            for games in np.array_split(chosen, -(-len(chosen) // _LANES)):
                own = {n: self.entrants[n].contestant for n in np.unique(pairs[games]).tolist()}
                seed = int(self.rng.integers(2**63))
                heats.append(GameBatch(env, own, pairs[games], rules.rounds, rules.bouts, seed))
                places.append(games)
        workers, wins = current_workers(), np.zeros((len(pairs), rules.rounds, 2), int)
        here = (play_games(self.threads, heat) for heat in heats)
        with progress_bar("tournament", self.progress) as show:
            played = workers.map(play_games, 1, heats) if workers else here
            for done, games, won in zip(
                np.cumsum([*map(len, places)]), places, played, strict=True
            ):
                wins[games] = won
                show(done / len(pairs), {"games": int(done)})
        return np.where(swapped[:, None, None], wins[..., ::-1], wins)


def ratings(count: int, pairs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Each agent's skill and its deviation, by the model that TrueSkill has, game after game."""
    model = ThurstoneMostellerFull(tau=0)  # an agent's skill is the same in all of its games
    skills = [model.rating() for _ in range(count)]
    for (a, b), outcome in zip(pairs.tolist(), outcomes.tolist(), strict=True):
        [skills[a]], [skills[b]] = model.rate([[skills[a]], [skills[b]]], ranks=[-outcome, 0])
    return np.array([(own.mu, own.sigma) for own in skills])


def _shares(count: int, pairs: np.ndarray, won: np.ndarray, played: int) -> np.ndarray:
    """Of each row's wins against each column. `won` is by [game, place in the pair]."""
    table = np.zeros((count, count))
    np.add.at(table, (pairs, pairs[:, ::-1]), won)
    return table / played


def tournament(
    *agents: str | PathLike[str],
    env: str | None = None,
    games: int = 8,
    rounds: int = 20,
    bouts: int = 3,
    evolve: bool = False,
    population: int = 1050,
    epochs: int = 10,
    epoch_games: int = 1000,
    play_all: bool = False,
    seed: int = 0,
    threads: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    **changes: Any,
) -> dict[str, Any]:
    """Each pair of agents plays `games` games, of `rounds` rounds of `bouts` bouts.

    An agent is a run, with all of its strategies; "RUN:STRATEGY"; a policy file; a pattern of
    those; "bundled" or "bundled:PATTERN". `changes` are to task fields and options. With `evolve`,
    a `population` of equally many of each then goes through `epochs` of `epoch_games`, whose
    results are drawn from the tournament's unless `play_all`. `out` names an HTML page to write.
    """
    sizes = {"population": population, "epochs": epochs, "epoch_games": epoch_games}
    rules = Rules(games=games, rounds=rounds, bouts=bouts, seed=seed, **sizes)
    if play_all and not evolve:
        raise EvergymError("play_all is a way to evolve; add evolve")
    names = [agent if isinstance(agent, str) else agent.__fspath__() for agent in agents]
    inputs = [path for name in names if not is_bundled(name) for path, _ in sources(name)]
    page = output_file(out, SUFFIXES, inputs) if out else None
    arena, bodies = _arena(names, env, changes)
    count = len(entrants := enter(names, arena, bodies))
    if evolve and population < count:
        raise EvergymError(f"a population of {population} cannot hold {count} types")
    rules.check_size(count * (count - 1) // 2 * games + play_all * epochs * epoch_games)
    organiser = Organiser(entrants, arena, rules, thread_count(threads), progress)
    pairs, rng = np.repeat(list(itertools.combinations(range(count), 2)), games, 0), organiser.rng
    outcomes, order = game_results(wins := organiser.play(pairs)), rng.permutation(len(pairs))
    skills = ratings(count, pairs[order], outcomes[order])
    won = _shares(count, pairs, outcomes[:, None] == [1, -1], games)
    bouts_won = _shares(count, pairs, wins.sum(axis=1), games * rounds * bouts)
    rows = [
        {name: getattr(own, name) for name in ("name", *TRAITS)}
        | {"rating": mean, "deviation": deviation, "win_rate": sum(rates) / (count - 1)}
        for own, (mean, deviation), rates in zip(
            entrants, skills.tolist(), won.tolist(), strict=True
        )
    ]
    ranking, game = np.argsort(-skills[:, 0], kind="stable"), arena(bodies[0], bodies[0])
    task = game.task.model_dump(mode="json", exclude_defaults=True, exclude={"opponent"})
    found: dict[str, Any] = {
        "env": game.id,
        "task": task,
        **rules.model_dump(exclude=set(sizes)),
        "agents": [rows[place] for place in ranking],
        "games_won": won[np.ix_(ranking, ranking)].tolist(),
        "bouts_won": bouts_won[np.ix_(ranking, ranking)].tolist(),
    }
    if evolve:
        label = f"with results drawn from the {games} games of each pair of types"
        referee = evolution.drawing(pairs, outcomes, rng)
        if play_all:
            label = "with every game played"
            referee = evolution.playing(
                lambda own: game_results(organiser.play(own)), epoch_games, rng
            )
        history = evolution.evolve(count, population, epochs, epoch_games, referee, rng)
        for row, numbers in zip(rows, history.T.tolist(), strict=True):
            row["population"] = numbers
        found["evolution"] = {**sizes, "label": label}
    if page:
        write_tournament(page, found)
        found["page"] = str(page)
    return found
