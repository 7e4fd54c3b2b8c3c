"""The checks of a family through its Gymnasium, Stable-Baselines3 and PettingZoo interfaces.

Each docstring is the rule that users see.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any
from unittest import SkipTest

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from evergym.conformance.rules import import_sb3_or_skip, recording_warnings, require, skip_unless
from evergym.conformance.subject import MAX_EPISODE_STEPS, Subject
from evergym.conformance.trajectories import is_identical, random_actions, record_trajectory
from evergym.core.spaces import flatten_observations
from evergym.registry import constructors, plugins


def episode_ends(subject: Subject) -> str:
    """In each autoreset mode, episodes end as in Gymnasium's own vector environment."""
    limit = subject.usual_length
    terminations = 0
    truncations = 0
    for mode in AutoresetMode:
        with (
            subject.make_vec(5, autoreset_mode=mode, max_episode_steps=limit) as envs,
            subject.make_vec(5, "sync", {"autoreset_mode": mode}, max_episode_steps=limit) as sync,
        ):
            require(is_identical(envs.reset(seed=3), sync.reset(seed=3)), "the first resets differ")
            # These are enough for each lane to end two episodes.
            actions = random_actions(envs.action_space, 2 * MAX_EPISODE_STEPS + 10)
            for step, action in enumerate(actions):
                flaw = f"step {step} differs in mode {mode.value}"
                *result, info = envs.step(action)
                *expected, expected_info = sync.step(action)
                require(is_identical(result, expected), flaw)
                for key, value in expected_info.items():
                    require(is_identical(info.get(key), value), f"info at {flaw}")

                _, _, terminated, truncated = result
                terminations += terminated.sum()
                truncations += truncated.sum()
                done = terminated | truncated
                if mode is AutoresetMode.DISABLED and done.any():
                    observations, _ = envs.reset(options={"reset_mask": done})
                    expected_observations, _ = sync.reset(options={"reset_mask": done})
                    is_same = is_identical(observations, expected_observations)
                    require(is_same, f"the reset after {flaw}")
    return f"{terminations} terminations and {truncations} truncations"


def infos(subject: Subject) -> None:
    """`info` has the same entries, of the same types, at a reset and at every step."""
    with subject.make(max_episode_steps=5) as env:
        _check_info_types(env)
    with subject.make_vec(2, max_episode_steps=5) as envs:
        _check_info_types(envs)


def _check_info_types(env: Any) -> None:
    _, info = env.reset(seed=0)
    reset_types = _types_in(info)
    for action in random_actions(env.action_space, 8):
        _, _, terminated, truncated, info = env.step(action)
        step_types = _types_in(info)
        require(step_types == reset_types, f"a step gives {step_types}, and a reset {reset_types}")
        if np.all(terminated | truncated):
            break


def _types_in(info: dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(value, "dtype", type(value)) for name, value in info.items()}


def generators(subject: Subject) -> None:
    """Assigning `np_random` decides the next episodes, whatever seed came before."""
    trajectories = []
    for earlier_seed in (1, 2):
        with subject.make(max_episode_steps=10) as env:
            env.reset(seed=earlier_seed)
            env.np_random = np.random.Generator(np.random.Philox(0))
            actions = random_actions(env.action_space, 30)
            trajectories.append(record_trajectory(env, actions, seed=None))
    require(is_identical(*trajectories), "equal generators gave different episodes")


def specs(subject: Subject) -> None:
    """An environment that is made from its spec's JSON acts as the original does."""
    task = subject.sampled_task(0)
    with subject.make(task=task) as env:
        _check_spec_of(env, gym.make)
    with subject.make_vec(2, task=task) as envs:
        _check_spec_of(envs, gym.make_vec)


def _check_spec_of(env: Any, make: Callable[[EnvSpec], Any]) -> None:
    try:
        text = env.spec.to_json()
    except TypeError as error:
        raise SkipTest(f"an argument is not a JSON value: {error}") from None
    actions = random_actions(env.action_space, 20)
    expected = record_trajectory(env, actions, seed=0)
    with closing(make(EnvSpec.from_json(text))) as remade:
        actual = record_trajectory(remade, actions, seed=0)
    require(is_identical(actual, expected), "the spec's JSON makes another")


def subprocesses(subject: Subject) -> None:
    """It works in Stable-Baselines3's subprocesses, which import it afresh."""
    env_util = import_sb3_or_skip("env_util")
    vec_env = import_sb3_or_skip("vec_env")
    with subject.make_vec(64, num_threads=2) as threaded:  # threads must not spoil a fork
        [actions] = random_actions(threaded.action_space, 1)
        threaded.reset(seed=0)
        observations, *_ = threaded.step(actions)
        expected, _ = flatten_observations(threaded.single_observation_space, observations)

    in_subprocess = env_util.make_vec_env(
        f"evergym:{subject.id}",
        n_envs=1,
        seed=0,
        env_kwargs=subject.options,
        vec_env_cls=vec_env.SubprocVecEnv,
    )
    with closing(in_subprocess):
        in_subprocess.reset()
        observations, *_ = in_subprocess.step(actions[:1])
        actual, _ = flatten_observations(in_subprocess.observation_space, observations)
    require((actual[0] == expected[0]).all(), "a subprocess steps otherwise")


def pettingzoo_api(subject: Subject) -> None:
    """PettingZoo's own tests accept a game's parallel and AEC interfaces."""
    family, _ = plugins.families()[subject.id]
    skip_unless(family.is_game, "it is not a game")
    with recording_warnings():
        from pettingzoo.test import api_test, parallel_api_test

        parallel_env = constructors.make_parallel_env(subject.id, **subject.options)
        parallel_api_test(parallel_env, num_cycles=50)
        aec_env = constructors.make_aec_env(subject.id, **subject.options)
        api_test(aec_env, num_cycles=50)
