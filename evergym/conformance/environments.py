"""The checks that apply to any Gymnasium id. Each docstring is the rule that users see."""

import copy
from typing import Any
from unittest import SkipTest

import gymnasium as gym
import numpy as np
from gymnasium.utils import env_checker

from evergym.conformance.rules import (
    import_sb3_or_skip,
    recording_warnings,
    require,
    skip_unless,
    warnings_as_remark,
)
from evergym.conformance.subject import Subject
from evergym.conformance.trajectories import (
    is_identical,
    random_actions,
    record_trajectory,
    take_steps,
)
from evergym.core.errors import EvergymError
from evergym.core.spaces import flatten_observations
from evergym.registry import plugins


def gymnasium_api(subject: Subject) -> str:
    """Gymnasium's checker accepts it."""
    with subject.make() as env, recording_warnings() as caught:
        env_checker.check_env(env.unwrapped, skip_render_check=True)
    return warnings_as_remark(caught)


def sb3_api(subject: Subject) -> str:
    """Stable-Baselines3's checker accepts it."""
    checker = import_sb3_or_skip("env_checker")
    with subject.make() as env, recording_warnings() as caught:
        checker.check_env(env)
    return warnings_as_remark(caught)


def hidden_state(subject: Subject) -> None:
    """A trajectory depends on the task, the seed and the actions, and not on earlier episodes."""
    has_tasks = subject.id in plugins.families()
    with subject.make() as used, subject.make() as fresh:
        actions = random_actions(used.action_space, 300)
        if has_tasks:
            used.unwrapped.set_task(subject.sampled_task(0).with_layout(0))
        record_trajectory(used, actions[::-1], seed=9)
        if has_tasks:
            used.unwrapped.set_task(subject.sampled_task(1))
            fresh.unwrapped.set_task(subject.sampled_task(1))
        expected = record_trajectory(fresh, actions, seed=1)
        actual = record_trajectory(used, actions, seed=1)
        require(is_identical(actual, expected), "a used environment acts otherwise")


def _random_then_extreme_actions(space: gym.Space[Any]) -> list[Any]:
    """Return 600 actions. In a bounded box, the last 300 hold its corners for 50 steps each."""
    actions = random_actions(space, 600)
    if isinstance(space, gym.spaces.Box) and space.is_bounded():
        middle = (space.low + space.high) / 2
        corners = [np.where(action > middle, space.high, space.low) for action in actions]
        actions[300:] = [corners[step // 50] for step in range(300)]
    return actions


def observations(subject: Subject) -> None:
    """Under extreme actions, observations stay finite and in their space, and are copies."""
    with subject.make() as env:
        space = env.observation_space
        actions = _random_then_extreme_actions(env.action_space)
        first_observation, _ = env.reset(seed=0)
        copy_of_first = copy.deepcopy(first_observation)
        results = [(first_observation,), *take_steps(env, actions)]
        for observation, *reward_and_flags in results:
            require(observation in space, f"this observation is outside its space: {observation}")
            entries, _ = flatten_observations(space, observation)
            require(np.isfinite(entries).all(), "an entry is not finite")
            require(np.isfinite(reward_and_flags).all(), "a reward is not finite")
        require(
            is_identical(first_observation, copy_of_first),
            "a later step changed an observation that had been returned",
        )
        simulator = getattr(env.unwrapped, "simulator", None)
        if names := getattr(simulator, "observation_names", None):
            require(len(set(names)) == gym.spaces.flatdim(space), "each entry needs its own name")


def rendering(subject: Subject) -> None:
    """With no display, it gives an RGB picture that follows the episode, or says that it cannot."""
    with subject.make() as env:
        skip_unless("rgb_array" in env.metadata.get("render_modes", ()), "it draws nothing")
    with subject.make(render_mode="rgb_array") as env:
        env.reset(seed=0)
        try:
            first_frame = env.render().copy()
        except EvergymError as error:
            raise SkipTest(str(error)) from None
        is_rgb = first_frame.dtype == np.uint8 and first_frame.shape[2:] == (3,)
        require(is_rgb, "it is not uint8 RGB")
        for _ in take_steps(env, random_actions(env.action_space, 20)):
            if (env.render() != first_frame).any():
                return
    raise AssertionError("the picture never changes")
