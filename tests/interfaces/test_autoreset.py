"""Everything that resets in the same step agrees with Stable-Baselines3's own `DummyVecEnv`."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import SINGLE
from stable_baselines3.common.vec_env import DummyVecEnv

import evergym
from evergym.algorithms.ppo.environment import TrainingEnv

NUM_ENVS = 4
ARGUMENTS = {"pushes": 2, "max_episode_steps": 25}
ACTIONS = np.random.default_rng(0).integers(2, size=(120, NUM_ENVS))


def sb3_steps(venv):
    """Return, for each step, its results and how each episode that it ended did so."""
    venv.seed(0)
    venv.reset()
    steps = []
    for actions in ACTIONS:
        observations, rewards, dones, infos = venv.step(actions)
        endings = {
            lane: (info["terminal_observation"].tolist(), info["TimeLimit.truncated"])
            for lane, info in enumerate(infos)
            if "terminal_observation" in info
        }
        steps.append((observations.tolist(), rewards.tolist(), dones.tolist(), endings))
    return steps


@pytest.fixture(scope="module")
def expected():
    steps = sb3_steps(DummyVecEnv([lambda: gym.make(SINGLE, **ARGUMENTS)] * NUM_ENVS))
    truncations = {truncated for *_, endings in steps for _, truncated in endings.values()}
    assert truncations == {False, True}
    return steps


def test_the_sb3_interface(expected):
    assert sb3_steps(evergym.make_sb3_env(SINGLE, NUM_ENVS, **ARGUMENTS)) == expected


def test_ppos_training_environment(expected):
    assert sb3_steps(TrainingEnv(evergym.environment(SINGLE, **ARGUMENTS), NUM_ENVS, 1)) == expected


def test_the_vector_interface(expected):
    envs = gym.make_vec(SINGLE, NUM_ENVS, autoreset_mode="SameStep", **ARGUMENTS)
    envs.reset(seed=0)
    for actions, expected_step in zip(ACTIONS, expected, strict=True):
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        dones = terminated | truncated
        endings = {
            lane: (infos["final_obs"][lane].tolist(), not terminated[lane])
            for lane in np.flatnonzero(infos.get("_final_obs", [])).tolist()
        }
        assert (observations.tolist(), rewards.tolist(), dones.tolist(), endings) == expected_step
