"""Every pair of agents plays, and the outcomes give ratings and drive an evolution."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.game import GameOptions
from evergym.core.limits import thread_count
from evergym.policies.files import is_bundled
from evergym.registry import environments
from evergym.rendering.pages import PAGE_SUFFIXES
from evergym.rollout.matches import game_results
from evergym.runs.config import settings_types, sort_settings
from evergym.runs.outputs import output_file
from evergym.runs.saved import Run
from evergym.tournaments import evolution
from evergym.tournaments.entrants import Entrant, GameFactory, find_agent_paths, load_entrants
from evergym.tournaments.page import write_tournament_page
from evergym.tournaments.ratings import rate_agents, win_matrix
from evergym.tournaments.scheduler import GameScheduler, Rules

DEFAULT_GAME = "evergym/RoboSumo-v0"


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
    """Play every pair of agents against each other, and rate them.

    A bout is one episode. Most bouts wins a round, and most rounds the game. Agents that adapt do
    so between the rounds of a game.

    Args:
        *agents: Each is a run, which enters with all of its strategies; "RUN:STRATEGY"; a policy
            file; a glob pattern of those; or "bundled" or "bundled:PATTERN".
        env: The game's id. By default that of the first run or, with no run, RoboSumo.
        games: The games that each pair of agents plays.
        rounds: The rounds in a game.
        bouts: The bouts in a round.
        evolve: Whether to evolve a population afterwards. It starts with equally many copies of
            each agent. Random pairs play, and a copy of the winner replaces the loser.
        population: The size of that population.
        epochs: The epochs of the evolution.
        epoch_games: The games in an epoch.
        play_all: Whether to play every game of the evolution. Otherwise, each outcome is drawn
            from the tournament's games between the same two agents.
        seed: The seed of the games and of the evolution.
        threads: The number of threads. By default, one for each core.
        out: The path of an HTML page to write. By default, none is written.
        progress: Whether to show a progress bar.
        **changes: Changes to the task's fields and the game's options. The task is otherwise the
            first run's.

    Returns:
        The results. "agents" has a row for each agent, from the highest rating down, with its
        "name", "body", "policy", "strategy", "rating", "deviation" and "win_rate". "games_won" and
        "bouts_won" are matrices in that order, of the share that the row won against the column.
        With `evolve`, each agent's "population" is its number alive at the start and after each
        epoch. The other entries record the settings, and the "page" if one was written.
    """
    rules = Rules(
        games=games,
        rounds=rounds,
        bouts=bouts,
        seed=seed,
        population=population,
        epochs=epochs,
        epoch_games=epoch_games,
    )
    if play_all and not evolve:
        raise EvergymError("play_all is a way to evolve; add evolve")
    names = [agent if isinstance(agent, str) else agent.__fspath__() for agent in agents]
    paths = [path for name in names if not is_bundled(name) for path, _ in find_agent_paths(name)]
    page = output_file(out, PAGE_SUFFIXES, paths) if out else None
    make_game, bodies = _choose_game(paths, env, changes)
    entrants = load_entrants(names, make_game, bodies)
    num_agents = len(entrants)
    if evolve and population < num_agents:
        raise EvergymError(f"a population of {population} cannot hold {num_agents} types")
    distinct_pairs = list(itertools.combinations(range(num_agents), 2))
    evolution_games = epochs * epoch_games if play_all else 0
    rules.check_size(len(distinct_pairs) * games + evolution_games)

    rng = np.random.default_rng(rules.seed)
    scheduler = GameScheduler(entrants, make_game, rules, rng, thread_count(threads), progress)
    pairs = np.repeat(distinct_pairs, games, axis=0)
    bout_wins = scheduler.play(pairs)
    outcomes = game_results(bout_wins)

    # A rating depends on the order of the games, so they are shuffled.
    order = rng.permutation(len(pairs))
    skills = rate_agents(num_agents, pairs[order], outcomes[order])
    game_wins = np.stack([outcomes == 1, outcomes == -1], axis=1)
    games_won = win_matrix(num_agents, pairs, game_wins, games)
    bouts_won = win_matrix(num_agents, pairs, bout_wins.sum(axis=1), games * rounds * bouts)
    rows = _describe_agents(entrants, skills, games_won)
    ranking = np.argsort(-skills[:, 0], kind="stable")

    game = make_game(bodies[0], bodies[0])
    results: dict[str, Any] = {
        "env": game.id,
        "task": game.task.model_dump(mode="json", exclude_defaults=True, exclude={"opponent"}),
        **rules.model_dump(include={"games", "rounds", "bouts", "seed"}),
        "agents": [rows[index] for index in ranking],
        "games_won": games_won[np.ix_(ranking, ranking)].tolist(),
        "bouts_won": bouts_won[np.ix_(ranking, ranking)].tolist(),
    }

    if evolve:
        if play_all:
            label = "with every game played"
            referee = evolution.playing_referee(
                lambda new_pairs: game_results(scheduler.play(new_pairs)), epoch_games, rng
            )
        else:
            label = f"with results drawn from the {games} games of each pair of types"
            referee = evolution.resampling_referee(pairs, outcomes, rng)
        history = evolution.evolve(num_agents, population, epochs, epoch_games, referee, rng)
        for row, counts in zip(rows, history.T.tolist(), strict=True):
            row["population"] = counts
        results["evolution"] = {
            "population": population,
            "epochs": epochs,
            "epoch_games": epoch_games,
            "label": label,
        }

    if page:
        write_tournament_page(page, results)
        results["page"] = str(page)
    return results


def _choose_game(
    paths: Sequence[Path], env: str | None, changes: dict[str, Any]
) -> tuple[GameFactory, Sequence[str]]:
    """Return a function that makes the tournament's game, and the bodies that the game has.

    The task is that of the first run among `paths`, since its critic has learned those rewards.
    """
    run_config = next((Run(path).config for path in paths if path.is_dir()), None)
    default_env = run_config.env if run_config else DEFAULT_GAME
    env_id = environments.full_id(env or default_env)
    task_fields = run_config.task if run_config and run_config.env == env_id else {}
    task = environments.game_environment(env_id, task=task_fields).task

    tables = sort_settings(changes, settings_types(None, env_id))
    options_class = cast(type[GameOptions], environments.options_type(env_id))
    bodies = options_class.bodies
    body_options = options_class.seating((bodies[0], bodies[0]))
    set_by_agents = {*body_options, "player", "opponent", "stage"}
    for name in (*tables["options"], *tables["task"]):
        if name in set_by_agents:
            raise EvergymError(f"a tournament takes no {name}: that follows from the agents")
    task = task.replace(opponent="still", stage=None).updated(tables["task"])

    def make_game(first_body: str, second_body: str) -> Environment:
        body_options = options_class.seating((first_body, second_body))
        return environments.game_environment(env_id, task=task, **tables["options"], **body_options)

    return make_game, bodies


def _describe_agents(
    entrants: Sequence[Entrant], skills: np.ndarray, games_won: np.ndarray
) -> list[dict[str, Any]]:
    """Return each agent's row of the results, in the order of `entrants`."""
    num_opponents = len(entrants) - 1
    rows = []
    for index, entrant in enumerate(entrants):
        rating, deviation = skills[index].tolist()
        row = {
            "name": entrant.name,
            "body": entrant.body,
            "policy": entrant.policy,
            "strategy": entrant.strategy,
            "rating": rating,
            "deviation": deviation,
            "win_rate": sum(games_won[index].tolist()) / num_opponents,
        }
        rows.append(row)
    return rows
