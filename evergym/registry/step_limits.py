"""Works out the step limit of an environment's episodes.

An id's registered limit suits its plain episodes. But a task may set its own length, as a bout's
does, and a trial may ask for longer episodes. Unless the user gives a limit, neither is cut short.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym

from evergym.core.environment import Environment
from evergym.core.limits import MAX_STEPS, checked_count
from evergym.core.task import Task
from evergym.registry.wrapper_specs import WrapperSpec

NO_LIMIT = -1
"""Gymnasium's `max_episode_steps` for no limit. None means the id's limit."""


def resolve_step_limit(
    max_episode_steps: int | None, env_id: str, task: Task, wrappers: Sequence[Any]
) -> int | None:
    """Return the limit that a user's `max_episode_steps` stands for, or None for no limit."""
    limit = max_episode_steps
    if limit is None:
        limit = default_step_limit(env_id, task, wrappers)
    if limit in (None, NO_LIMIT):
        return None
    return checked_count("max_episode_steps", limit, MAX_STEPS)


def default_step_limit(env_id: str, task: Task, wrappers: Sequence[Any]) -> int | None:
    """Return the id's step limit, raised where the task or a trial asks for longer episodes."""
    registered_limit = gym.spec(env_id).max_episode_steps
    if registered_limit is None:
        return None
    return max(registered_limit, task.episode_steps() or 0, _trial_steps(wrappers))


def allow_for_drift(env: Environment) -> Environment:
    """Raise an environment's default step limit, if a drift makes its task's episodes longer."""
    if not (env.wrap and env.max_steps and env.task.episode_steps()):
        return env
    with closing(env.simulator()) as probe:
        longest = getattr(probe, "longest_task_steps", 0)
    return replace(env, max_steps=max(env.max_steps, longest))


def _trial_steps(wrappers: Sequence[Any]) -> int:
    """Return the `steps` that a trial among these wrappers was given for each episode, or 0."""
    for wrapper in wrappers:
        if isinstance(wrapper, WrapperSpec) and wrapper.name == "trial":
            arguments = dict(zip(("episodes", "steps"), wrapper.arguments, strict=False))
            arguments.update(wrapper.keywords)
            steps = arguments.get("steps")
            return 0 if steps is None else checked_count("steps", steps, MAX_STEPS)
    return 0
