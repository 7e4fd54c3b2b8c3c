"""Turns an id and its arguments into a checked `Environment`."""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import gymnasium as gym

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.family import Variant
from evergym.core.game import GameOptions
from evergym.core.limits import checked_count
from evergym.core.settings import Settings
from evergym.core.simulator import Simulator
from evergym.core.task import Task
from evergym.interfaces.adapter import GymnasiumSimulator
from evergym.registry import plugins
from evergym.registry import wrapper_specs as wrapping
from evergym.storage.config_files import read_toml

Wrap = str | Callable[[Simulator], Simulator]


def full_id(name: str) -> str:
    """Accepts our ids without their "evergym/", and Gymnasium's "module:id" form."""
    module, _, name = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise EvergymError(
                f"cannot import {module!r} for environment {name!r}: {error}"
            ) from None
    short = {env_id.removeprefix("evergym/"): env_id for env_id in plugins.families()}
    if name in short:
        return short[name]
    if name not in gym.registry:
        raise unknown_name_error("environment", name, {*short, *gym.registry})
    return name


def task_type(env_id: str) -> type[Task]:
    return plugins.family_part(env_id, "task") if env_id in plugins.families() else Task


def options_type(env_id: str) -> type[Settings] | None:
    """None for an adapted environment, whose options go to `gymnasium.make` unchecked."""
    return plugins.family_part(env_id, "options") if env_id in plugins.families() else None


def variant(env_id: str) -> Variant:
    """An empty one for another package's id."""
    found = plugins.families().get(env_id)
    return found[0].ids[env_id] if found else Variant("")


def default_task(env_id: str) -> Task:
    return task_type(env_id)(**variant(env_id).task)


def default_step_limit(env_id: str, task: Task, wrappers: Sequence[Any]) -> int | None:
    """The id's step limit, raised where the task or a trial asks for longer episodes."""
    limit = gym.spec(env_id).max_episode_steps
    return limit and max(limit, task.episode_steps() or 0, wrapping.trial_steps(wrappers))


def preset_tables(env_id: str) -> dict[str, Any]:
    family, package = plugins.families().get(env_id, (None, None))
    try:
        return read_toml(Path(family.presets)) if family and family.presets else {}
    except (OSError, EvergymError) as error:
        raise EvergymError(f"cannot read the presets of {package}: {error}") from None


def presets(env_id: str, algorithm: str) -> dict[str, dict[str, Any]]:
    tables = preset_tables(env_id)

    def whole(preset: dict[str, Any]) -> dict[str, Any]:
        """With `like = "NAME"`, a preset starts from the default one of that name."""
        base = whole(tables[preset["like"]]["default"]) if "like" in preset else {}
        cases = {"cases": own} if (own := base.get("cases", []) + preset.get("cases", [])) else {}
        return {key: value for key, value in (base | preset | cases).items() if key != "like"}

    return {"default": {}, "none": {}} | {k: whole(v) for k, v in tables.get(algorithm, {}).items()}


def _body_bundle(env_id: str, options: GameOptions, player: int) -> Path | None:
    """The folder of bundled policies for the body of one of a game's players."""
    bundle = variant(env_id).bundle
    return bundle / options.body_of(player) if bundle and len(options.bodies) > 1 else bundle


def _build_game(
    build: Callable[..., Any], opponent_bundle: Path | None, player: int | None, **arguments: Any
) -> Simulator:
    """Build a game for both players or, given a `player`, for that one against an opponent."""
    from evergym.wrappers.fixed_opponent import FixedOpponent

    game = build(**arguments)
    return game if player is None else FixedOpponent(game, player, opponent_bundle)


def game_environment(name: str, **arguments: Any) -> Environment:
    """As `environment`, with both players."""
    family, _ = plugins.families().get(full_id(name), (None, None))
    if not (family and family.is_game):
        raise EvergymError(f"{name} is not a game of two players")
    if (env := environment(name, **arguments)).wrap or env.options["player"]:
        raise EvergymError("wrap and player are for one player against an opponent, not for both")
    return dataclasses.replace(env, options={**env.options, "player": None})


def environment(
    name: str,
    task: Task | Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    wrap: Wrap | Sequence[Wrap] = (),
    **options: Any,
) -> Environment:
    """Any Gymnasium id, ready to simulate. For the step limit, None is the id's and -1 is none."""
    env_id = full_id(name)
    wraps = [wrap] if isinstance(wrap, str) or callable(wrap) else wrap
    wrappers = tuple(wrapping.parse(w) if isinstance(w, str) else w for w in wraps)
    nominal = default_task(env_id)
    checked = nominal.updated(task)
    limit = max_episode_steps
    if limit is None:
        limit = default_step_limit(env_id, checked, wrappers)
    max_steps = None if limit in (None, -1) else checked_count("max_episode_steps", limit, 2**62)
    bundle = variant(env_id).bundle
    if (kind := options_type(env_id)) is None:
        build: Callable[..., Simulator] = functools.partial(GymnasiumSimulator, gym.spec(env_id))
    else:
        for field in options.keys() & type(checked).model_fields:
            raise EvergymError(f"{field} belongs to the task: pass task={{{field!r}: ...}}")
        checked_options = kind(**options)
        options = dict(checked_options)
        build = plugins.family_part(env_id, "simulator")
        if plugins.families()[env_id][0].is_game:
            game_options = cast(GameOptions, checked_options)
            bundle = _body_bundle(env_id, game_options, game_options.player)
            opponent_bundle = _body_bundle(env_id, game_options, 1 - game_options.player)
            build = functools.partial(_build_game, build, opponent_bundle)
    threshold = gym.spec(env_id).reward_threshold
    return Environment(
        env_id, build, checked, options, max_steps, wrappers, nominal, threshold, bundle
    )
