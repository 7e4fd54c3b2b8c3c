"""Looks up what an id declares, and turns an id and its arguments into a checked `Environment`.

An *adapted* environment is one that is registered with Gymnasium alone, and not as a `Family`.
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.family import Family, Variant
from evergym.core.game import GameOptions
from evergym.core.settings import Settings
from evergym.core.simulator import Simulator
from evergym.core.task import Task
from evergym.interfaces.adapter import GymnasiumSimulator
from evergym.registry import plugins
from evergym.registry.step_limits import allow_for_drift, resolve_step_limit
from evergym.registry.wrapper_text import parse_wrapper

Wrap = str | Callable[[Simulator], Simulator]
"""A wrapper as a user gives it: text such as "trial(3)", or a function of a simulator."""


# What an id declares


def full_id(name: str) -> str:
    """Return the registered id for a name, which may lack "evergym/" or begin with "module:"."""
    module, _, name = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise EvergymError(
                f"cannot import {module!r} for environment {name!r}: {error}"
            ) from None
    ids_by_short_name = {env_id.removeprefix("evergym/"): env_id for env_id in plugins.families()}
    if name in ids_by_short_name:
        return ids_by_short_name[name]
    if name not in gym.registry:
        raise unknown_name_error("environment", name, {*ids_by_short_name, *gym.registry})
    return name


def _family(env_id: str) -> Family | None:
    """Return an id's family, or None for an adapted environment."""
    family, _ = plugins.families().get(env_id, (None, None))
    return family


def _is_game(env_id: str) -> bool:
    family = _family(env_id)
    return family is not None and family.is_game


def task_type(env_id: str) -> type[Task]:
    """Return the class of an id's tasks. That of an adapted environment has no fields."""
    return plugins.family_part(env_id, "task") if _family(env_id) else Task


def options_type(env_id: str) -> type[Settings] | None:
    """Return the class of an id's options.

    An adapted environment has None, and its options go to `gymnasium.make` unchecked.
    """
    return plugins.family_part(env_id, "options") if _family(env_id) else None


def variant(env_id: str) -> Variant:
    """Return what an id's family declares about it. For an adapted environment, that is empty."""
    family = _family(env_id)
    return family.ids[env_id] if family else Variant("")


def default_task(env_id: str) -> Task:
    """Return the task that an id runs unless it is given another."""
    return task_type(env_id)(**variant(env_id).task)


# From an id and its arguments to an `Environment`


def environment(
    name: str,
    task: Task | Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    wrap: Wrap | Sequence[Wrap] = (),
    **options: Any,
) -> Environment:
    """Check an id and its arguments, and return an `Environment`, which builds their simulators.

    Args:
        name: Any Gymnasium id. Ours need no "evergym/", and "module:id" imports that module first.
        task: A task, or a dict of changes to the id's default task.
        max_episode_steps: The step limit of each episode, or -1 for no limit. By default it is the
            id's, raised where the task or a trial asks for longer episodes.
        wrap: A wrapper or a list of them, innermost first. Each is text such as "trial(3)", or a
            function that takes a simulator and returns one.
        **options: The environment's options. For an id that is registered with Gymnasium alone,
            they go to `gymnasium.make`.
    """
    env_id = full_id(name)
    wrappers = _parse_wrappers(wrap)
    nominal_task = default_task(env_id)
    task = nominal_task.updated(task)
    max_steps = resolve_step_limit(max_episode_steps, env_id, task, wrappers)
    bundle = variant(env_id).bundle

    build: Callable[..., Simulator]
    options_class = options_type(env_id)
    if options_class is None:
        build = functools.partial(GymnasiumSimulator, _portable_spec(env_id))
    else:
        _refuse_task_fields(options, task)
        checked_options = options_class(**options)
        options = dict(checked_options)
        build = plugins.family_part(env_id, "simulator")
        if _is_game(env_id):
            game_options = cast(GameOptions, checked_options)
            bundle = _body_bundle(env_id, game_options, game_options.player)
            opponent_bundle = _body_bundle(env_id, game_options, 1 - game_options.player)
            build = functools.partial(_build_game, build, opponent_bundle)

    env = Environment(
        id=env_id,
        build=build,
        task=task,
        options=options,
        max_steps=max_steps,
        wrap=wrappers,
        nominal=nominal_task,
        reward_threshold=gym.spec(env_id).reward_threshold,
        bundle=bundle,
    )
    return allow_for_drift(env) if max_episode_steps is None else env


def game_environment(name: str, **arguments: Any) -> Environment:
    """Return the `environment` of a game in which the caller plays both players."""
    if not _is_game(full_id(name)):
        raise EvergymError(f"{name} is not a game of two players")
    env = environment(name, **arguments)
    if env.wrap or env.options["player"]:
        raise EvergymError("wrap and player are for one player against an opponent, not for both")
    return dataclasses.replace(env, options={**env.options, "player": None})


def _parse_wrappers(wrap: Wrap | Sequence[Wrap]) -> tuple[Callable[[Simulator], Simulator], ...]:
    if isinstance(wrap, str) or callable(wrap):
        wrap = [wrap]
    return tuple(parse_wrapper(given) if isinstance(given, str) else given for given in wrap)


def _refuse_task_fields(options: Mapping[str, Any], task: Task) -> None:
    for name in options:
        if name in type(task).model_fields:
            raise EvergymError(f"{name} belongs to the task: pass task={{{name!r}: ...}}")


def _portable_spec(env_id: str) -> EnvSpec:
    """Return an adapted environment's spec, in a form that another process can use.

    A Ray worker has another `__main__`, in which "__main__:Name" names nothing. The class itself is
    pickled whole, so it takes the place of that text.
    """
    spec = gym.spec(env_id)
    entry_point = spec.entry_point
    if not (isinstance(entry_point, str) and entry_point.startswith("__main__:")):
        return spec
    try:
        env_class: Any = load_env_creator(entry_point)
    except AttributeError:
        raise EvergymError(
            f"cannot make {env_id}: its entry point is {entry_point!r}, "
            "which the running script does not define"
        ) from None
    return dataclasses.replace(spec, entry_point=env_class)


def _body_bundle(env_id: str, options: GameOptions, player: int) -> Path | None:
    """Return the folder of bundled policies for the body of one of a game's players."""
    bundle = variant(env_id).bundle
    if bundle and len(options.bodies) > 1:
        return bundle / options.body_of(player)
    return bundle


def _build_game(
    build: Callable[..., Any], opponent_bundle: Path | None, player: int | None, **arguments: Any
) -> Simulator:
    """Build a game for both players or, given a `player`, for that one against an opponent."""
    from evergym.wrappers.fixed_opponent import FixedOpponent  # it imports Numba, which is slow

    game = build(**arguments)
    return game if player is None else FixedOpponent(game, player, opponent_bundle)
