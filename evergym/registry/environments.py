"""Turns an id and its arguments into a checked `Environment`."""

import dataclasses
import functools
import importlib
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym

from evergym.core.environment import Environment, checked_count
from evergym.core.errors import EvergymError, unknown
from evergym.core.settings import Settings
from evergym.core.simulator import Simulator
from evergym.core.task import Task
from evergym.registry import plugins, wrapping
from evergym.wrappers.adapter import GymnasiumSimulator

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
        raise unknown("environment", name, {*short, *gym.registry})
    return name


def task_type(env_id: str) -> type[Task]:
    found = plugins.families().get(env_id)
    return resolve_name(found[0].task) if found else Task


def options_type(env_id: str) -> type[Settings] | None:
    """None for an adapted environment, whose options go to `gymnasium.make` unchecked."""
    found = plugins.families().get(env_id)
    return resolve_name(found[0].options) if found else None


def default_task(env_id: str) -> Task:
    found = plugins.families().get(env_id)
    return task_type(env_id)(**(found[0].ids[env_id].task if found else {}))


def test_options(env_id: str) -> Mapping[str, Any]:
    found = plugins.families().get(env_id)
    return found[0].ids[env_id].held_out if found else {}


def presets(env_id: str, algorithm: str) -> dict[str, dict[str, Any]]:
    found = plugins.families().get(env_id)
    path = found[0].presets if found else None
    tables = tomllib.loads(path.read_text("utf-8")) if path else {}

    def whole(preset: dict[str, Any]) -> dict[str, Any]:
        """With `like = "NAME"`, a preset starts from the default one of that name."""
        base = whole(tables[preset["like"]]["default"]) if "like" in preset else {}
        cases = {"cases": own} if (own := base.get("cases", []) + preset.get("cases", [])) else {}
        return {key: value for key, value in (base | preset | cases).items() if key != "like"}

    return {"default": {}, "none": {}} | {k: whole(v) for k, v in tables.get(algorithm, {}).items()}


def _seated(game: Callable[..., Any], player: int | None, **arguments: Any) -> Simulator:
    from evergym.wrappers.versus import Versus

    return game(**arguments) if player is None else Versus(game(**arguments), player)


def game(name: str, **arguments: Any) -> Environment:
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
    limit = gym.spec(env_id).max_episode_steps if max_episode_steps is None else max_episode_steps
    max_steps = None if limit in (None, -1) else checked_count("max_episode_steps", limit, 2**62)
    wraps = [wrap] if isinstance(wrap, str) or callable(wrap) else wrap
    wrappers = tuple(wrapping.parse(w) if isinstance(w, str) else w for w in wraps)
    nominal = default_task(env_id)
    checked = nominal.updated(task)
    if (kind := options_type(env_id)) is None:
        build: Callable[..., Simulator] = functools.partial(GymnasiumSimulator, env_id)
    else:
        for field in options.keys() & type(checked).model_fields:
            raise EvergymError(f"{field} belongs to the task: pass task={{{field!r}: ...}}")
        options = dict(kind(**options))
        family = plugins.families()[env_id][0]
        build = resolve_name(family.simulator)
        if family.is_game:
            build = functools.partial(_seated, build)
    threshold = gym.spec(env_id).reward_threshold
    return Environment(env_id, build, checked, options, max_steps, wrappers, nominal, threshold)
