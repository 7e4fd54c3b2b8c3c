"""The cart-poles against float64 equations, and the benchmark's rules."""

import hashlib

import gymnasium as gym
import numpy as np
import pole_oracle
import pytest
from helpers import DOUBLE, SINGLE, random_actions, trajectory
from hypothesis import given
from hypothesis import strategies as st

import evergym


def balanced_steps(env, policy, limit):
    observation = env.reset(seed=0)[0]
    for _ in range(limit):
        observation, reward, terminated, truncated, info = env.step(policy.predict(observation)[0])
        yield observation, reward, terminated, info
        if terminated or truncated:
            return


@pytest.fixture(scope="module")
def balancer(tmp_path_factory):
    return evergym.train("cma-es", DOUBLE, tmp_path_factory.mktemp("run"), report=False).policy()


def test_the_benchmarks_check_values():
    env = gym.make(DOUBLE)
    assert env.reset()[0] == pytest.approx([0, 0, 0.07, 0, 0, 0])
    expected = [0.00193586, 0.19359932, 0.06730755, -0.2694056, -0.02916788, -2.93051357]
    assert env.step([1.0])[0] == pytest.approx(expected, rel=1e-6)
    for action, fall in (0.0, 23), (1.0, 5), (7.0, 5):
        env.reset()
        outcomes = [env.step([action])[1:3] for _ in range(fall)]
        assert outcomes == [(1, False)] * (fall - 1) + [(0, True)]


@given(st.sampled_from([DOUBLE, SINGLE]), st.integers(0, 2**32), st.floats(0, 1))
def test_each_step_matches_the_equations(env_id, seed, friction):
    rng = np.random.default_rng(seed)
    task = evergym.environment(env_id).task.sample(rng)
    task = task.replace(
        start_noise=0.2, hinge_friction=5e-4 * friction, track_friction=friction / 50
    )
    env = gym.make(env_id, task=task)
    before = env.reset(seed=seed)[0]
    for action in rng.uniform(-1, 1, (30, 1)).astype("f"):
        after, reward, terminated, _, _ = env.step(action)
        expected = pole_oracle.step(before, 10.0 * action[0], **pole_oracle.constants_of(task))
        assert after == pytest.approx(expected, rel=1e-5, abs=1e-5)
        assert terminated == pole_oracle.failed(expected) == (reward == 0)
        before = env.reset()[0] if terminated else after


def test_without_friction_or_force_energy_is_conserved():
    task = {"hinge_friction": 0, "track_friction": 0, "start": [0, 0.3, 0.2, 0, -0.1, 1]}
    env = gym.make(DOUBLE, task=task)
    m, length = np.array([0.1, 0.01]), np.array([0.5, 0.05])
    states = np.array([env.reset()[0]] + [env.step([0.0])[0] for _ in range(8)], float)
    v, angle, spin = states[:, 1:2], states[:, 2::2], states[:, 3::2]
    kinetic = v**2 / 2 + v * length * spin * np.cos(angle) + 2 / 3 * (length * spin) ** 2
    energy = v[:, 0] ** 2 / 2 + (m * (kinetic + 9.8 * length * np.cos(angle))).sum(axis=1)
    assert np.ptp(energy) < 1e-6 < np.ptp((m * kinetic).sum(axis=1)) / 1000


@pytest.mark.parametrize(
    ("start", "falls"),
    [
        ([2.39, 0.4, 0, 0], False),
        ([2.39, 0.6, 0, 0], True),
        ([0, 0, -0.62, 0], False),
        ([0, 0, -0.627, 0], True),
    ],
)
def test_limits(start, falls):
    env = gym.make(SINGLE, task={"start": start})
    env.reset()
    assert env.step([0.0])[2] == falls


def test_options_hide_velocities_and_discretise_pushes():
    full, hidden = gym.make(DOUBLE), gym.make(DOUBLE, velocities=False, pushes=5)
    full.reset()
    hidden.reset()
    for push in 4, 0, 1, 3, 2:
        assert (full.step([push / 2 - 1])[0][::2] == hidden.step(push)[0]).all()
    assert hidden.unwrapped.simulator.observation_names == ("x", "angle_1", "angle_2")
    for action, cause in (5, "5 is not in Discrete"), (-1, "not in"), (1.0, "whole number"):
        with pytest.raises(evergym.EvergymError, match=cause):
            hidden.step(action)
    envs = gym.make_vec(DOUBLE, 40, pushes=2)
    envs.reset()
    with pytest.raises(evergym.EvergymError, match="2 is not in Discrete"):
        envs.step(np.arange(40) // 39 * 2)


def test_noise_is_normal_and_independent_and_sensors_leave_the_state_alone():
    for field in "start_noise", "sensor_noise":
        observations = gym.make_vec(DOUBLE, 20_000, task={field: 0.02}).reset(seed=0)[0]
        noise = (observations - [0, 0, 0.07, 0, 0, 0]) / 0.02
        assert np.cov(noise.T) == pytest.approx(np.eye(6), abs=0.04)
        assert [noise.mean(), (abs(noise) < 1).mean()] == pytest.approx([0, 0.683], abs=0.01)
    env = gym.make(DOUBLE, task={"sensor_noise": 1})
    env.reset(seed=0)
    assert [env.step([0.0])[2] for _ in range(23)].index(True) == 22


def test_success_is_lasting_to_the_goal(balancer):
    steps = list(balanced_steps(gym.make(DOUBLE, task={"goal": 50}), balancer, 60))
    assert [info["is_success"] for *_, info in steps] == [False] * 49 + [True] * 11
    assert gym.spec(DOUBLE).max_episode_steps == evergym.DoublePoleTask().goal == 100_000


@pytest.mark.parametrize("release", [20, 95, 300, 2000])
def test_the_return_is_gruaus_fitness(balancer, release):
    env = gym.make(DOUBLE, reward="gruau")
    total = 0
    states = []
    observation = env.reset()[0]
    for step in range(1200):
        action = balancer.predict(observation)[0] if step < release else [1.0]
        observation, reward, terminated, _, _ = env.step(action)
        total += reward
        if terminated:
            break
        states.append(observation)
    survived = np.array(states[:1000])
    steadiness = 0.75 / abs(survived[-100:, :4]).sum() if len(survived) > 100 else 0
    assert total == pytest.approx(0.1 * len(survived) / 1000 + 0.9 * steadiness, rel=1e-5)


def test_the_625_starts():
    tasks, steps, needed, _ = evergym.DoublePoleTask(mass_1=0.2).suite("generalisation")
    starts = np.array([task.start for task in tasks])
    assert (len(np.unique(starts, axis=0)), steps, needed) == (625, 1000, 200)
    assert {(task.mass_1, task.goal) for task in tasks} == {(0.2, 1000)}
    sizes = [1.08, 1.944], [0.675, 1.215], [0.031416, 0.056549], [0.075049, 0.135088]
    for column, (small, large) in zip(starts.T, sizes, strict=False):
        assert np.unique(column) == pytest.approx([-large, -small, 0, small, large], abs=1e-6)
    assert not starts[:, 4:].any()


@pytest.mark.parametrize(
    ("env_id", "task", "cause"),
    [
        (DOUBLE, {"half_length_2": 0}, "half_length_2 = 0"),
        (DOUBLE, {"start": [0, 0, 0.07, 0]}, "start has 4 numbers; give 6"),
        (DOUBLE, {"hinge_friction": 0.1}, "hinge_friction must be at most"),
        (SINGLE, {"mass_2": 0.1}, "unknown task field 'mass_2'"),
        (SINGLE, evergym.DoublePoleTask(), "not a DoublePoleTask"),
    ],
)
def test_bad_tasks_are_named(env_id, task, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        gym.make(env_id, task=task)


@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_extreme_tasks_stay_in_their_space(high):
    ends = {"cart_mass": (0.05, 1000), "mass_1": (0.001, 100), "mass_2": (0.001, 100)}
    ends |= {"half_length_1": (0.01, 5), "half_length_2": (0.01, 5), "start": ([0] * 6, [100] * 6)}
    task = {
        name: limits[is_high] for (name, limits), is_high in zip(ends.items(), high, strict=True)
    }
    envs = gym.make_vec(DOUBLE, 8, task=task)
    envs.reset(seed=0)
    for action in random_actions(envs.action_space, 30):
        assert envs.step(action)[0] in envs.observation_space


def test_threads_share_a_large_batch():
    one, two = (
        gym.make_vec(DOUBLE, 5000, num_threads=n, task={"sensor_noise": 0.1}) for n in (1, 2)
    )
    actions = random_actions(one.action_space, 30)
    assert (trajectory(one, actions, 0) == trajectory(two, actions, 0)).all()


@pytest.mark.parametrize(
    ("env_id", "digest"), [(DOUBLE, "1310eb9a8cd3ba2b"), (SINGLE, "8f09d22409f3736a")]
)
def test_the_dynamics_have_not_changed(env_id, digest):
    env = gym.make(env_id, task={"start_noise": 0.01, "sensor_noise": 0.01})
    actions = (np.arange(300)[:, None] * 7 % 11 - 5) / 5
    assert hashlib.sha256(trajectory(env, actions, 0).tobytes()).hexdigest()[:16] == digest
