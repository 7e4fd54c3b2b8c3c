"""The contract of every registered id, through every interface."""

import copy
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import ALL_IDS, FADING, HEXAPOD, LARGE, SMALL, SUMO, random_actions, trajectory
from stable_baselines3.common.env_util import make_vec_env

import evergym
from evergym.conformance.environments import Subject

pytestmark = pytest.mark.parametrize("env_id", ALL_IDS)


def other_task(env_id, seed=0):
    task = Subject(env_id, {}).sampled_task(seed).with_layout(seed)
    if env_id == FADING:  # a pass begins with its two legs whole
        return evergym.HexapodTask(goal=1 + seed)
    return task


def test_conformance(env_id):
    results = {str(check): (verdict, detail) for check, verdict, detail in evergym.check(env_id)}
    skipped = set() if env_id == SUMO else {"pettingzoo-api"}
    skipped |= {"rollouts"} if env_id == FADING else set()
    not_passed = {name for name, (verdict, _) in results.items() if verdict != "passed"}
    assert not_passed == skipped, results
    assert all(results[name][0] == "skipped" for name in skipped)
    assert results["gymnasium-api"][1] == results["sb3-api"][1] == ""
    assert "0" not in results["episode-ends"][1].split()


def test_gymnasium_checker_with_rendering(env_id):
    check_env(gym.make(env_id).unwrapped)


def test_another_seed_gives_another_trajectory(env_id):
    env = gym.make(env_id, task=Subject(env_id, {}).sampled_task(1))
    actions = random_actions(env.action_space, 300)
    assert trajectory(env, actions, 1).tobytes() != trajectory(env, actions, 2).tobytes()


# Longer than the conformance suite's, and wide enough for the walker's lookahead.
@pytest.mark.parametrize(("lanes", "threads"), [(33, 2), (300, 1), (300, 3), (600, 2)])
def test_a_lane_is_bit_identical_in_a_large_batch(env_id, lanes, threads):
    batch = gym.make_vec(env_id, lanes, num_threads=threads)
    slow = env_id in (HEXAPOD, FADING, SUMO)
    actions = random_actions(batch.action_space, 2000 // lanes if slow else 250)
    kept = [0, lanes // 2, lanes - 9, lanes - 1]
    observations = np.array(
        [batch.reset(seed=5)[0][kept]] + [batch.step(a)[0][kept] for a in actions]
    )
    for place, lane in enumerate(kept):
        alone = gym.make_vec(env_id, 1)
        expected = [alone.reset(seed=5 + lane)[0]] + [alone.step(a[[lane]])[0] for a in actions]
        assert np.array(expected).tobytes() == observations[:, place].tobytes()


def test_tasks_outlive_autoresets_in_mid_run(env_id):
    tasks = [other_task(env_id, seed) for seed in range(3)]
    envs = gym.make_vec(env_id, 3, max_episode_steps=3)
    actions = random_actions(envs.action_space, 20)
    envs.reset(seed=0)
    envs.unwrapped.set_tasks(tasks)
    observations = np.array([envs.step(action)[0] for action in actions])
    assert envs.unwrapped.tasks == tuple(tasks) or env_id == FADING  # its drift changes them
    for lane, task in enumerate(tasks):
        alone = gym.make_vec(env_id, 1, max_episode_steps=3, task=task)
        alone.reset(seed=lane)
        expected = np.array([alone.step(action[[lane]])[0][0] for action in actions])
        assert (expected[3:] == observations[3:, lane]).all()


def test_observations_are_named_alive_and_in_their_space(env_id):
    envs = gym.make_vec(env_id, 64)
    envs.reset(seed=0)
    gain = 100 if isinstance(envs.action_space, gym.spaces.Box) else 1
    observations = [
        envs.step(gain * action)[0] for action in random_actions(envs.action_space, 300)
    ]
    assert all(batch in envs.observation_space for batch in observations)
    # Chance finds few of Minecraft2D's tiles and levels; its own test checks each entry.
    # Nothing touches a wrestler's mounts, which lie within its torso and thighs.
    hidden = ["_mount_" in name for name in envs.simulator.observation_names]
    assert ((np.ptp(np.concatenate(observations), axis=0) > 0) | hidden).all() or env_id in (
        LARGE,
        SMALL,
    )
    assert len(set(envs.simulator.observation_names)) == observations[0].shape[1]


def test_without_autoreset_an_ended_lane_must_be_reset(env_id):
    envs = gym.make_vec(env_id, 2, autoreset_mode=AutoresetMode.DISABLED, max_episode_steps=1)
    [action] = random_actions(envs.action_space, 1)
    options = {"reset_mask": np.ones(2, bool)}
    envs.reset(seed=0)
    envs.step(action)
    with pytest.raises(evergym.EvergymError, match="has ended"):
        envs.step(action)
    envs.reset(options=options)
    assert list(options) == ["reset_mask"]


def test_episode_ends_match_sb3s_own_vec_env(env_id):
    limit = {"max_episode_steps": Subject(env_id, {}).usual_length}
    ours = evergym.make_sb3_env(env_id, 5, seed=3, **limit)
    theirs = make_vec_env(env_id, 5, seed=3, env_kwargs=limit)
    assert (ours.reset() == theirs.reset()).all()
    assert ours.reset_infos == theirs.reset_infos
    endings = set()
    for actions in random_actions(gym.vector.utils.batch_space(ours.action_space, 5), 400):
        (*result, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(result, expected, exact=True)
        assert ours.reset_infos == theirs.reset_infos
        for info, other in zip(infos, expected_infos, strict=True):
            if "episode" in other:
                episode, expected_episode = info.pop("episode"), other.pop("episode")
                assert episode["l"] == expected_episode["l"]
                assert episode["r"] == pytest.approx(expected_episode["r"], abs=1e-3)
                endings.add(info["TimeLimit.truncated"])
            assert data_equivalence(info, other, exact=True)
    assert endings == {True, False}


@pytest.mark.parametrize("limit", [-1, None, 7])
def test_vector_step_limits(env_id, limit):
    envs = gym.make_vec(env_id, 1, max_episode_steps=limit)
    expected = {-1: 0, None: gym.spec(env_id).max_episode_steps or 0, 7: 7}[limit]
    if limit is None and env_id == SUMO:  # a bout ends at its task's length
        expected = 0
    assert envs.simulator.max_steps == expected


def test_returned_arrays_are_copies(env_id):
    for env in gym.make(env_id), gym.make_vec(env_id, 2):
        first, second = random_actions(env.action_space, 2)
        results = env.reset(seed=0), env.step(first)
        kept = copy.deepcopy(results)
        env.step(second)
        assert data_equivalence(results, kept, exact=True)


def test_a_task_given_at_reset_acts_like_one_given_at_make(env_id):
    task = other_task(env_id)
    edited, made = gym.make(env_id), gym.make(env_id, task=task)
    for seed in range(100):
        edited.reset(options={"task": other_task(env_id, seed)})
    edited.reset(seed=0, options={"task": task.model_dump(mode="json")})
    actions = random_actions(made.action_space, 200)
    assert edited.unwrapped.task == task
    assert (trajectory(edited, actions, 0) == trajectory(made, actions, 0)).all()


def test_sb3_attributes_and_methods_take_indices(env_id):
    venv = evergym.make_sb3_env(env_id, 3)
    task = other_task(env_id)
    venv.env_method("set_task", task, indices=[1])
    venv.set_attr("note", 7, indices=2)
    venv.reset()
    assert [lane_task == task for lane_task in venv.get_attr("task")] == [False, True, False]
    assert venv.get_attr("note", 2) == [7]
    assert venv.has_attr("action_masks") == (env_id in (LARGE, SMALL))
    assert venv.render().ndim == 3


@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 3)])
def test_bad_input_is_named_and_changes_nothing(env_id, make):
    env = make(env_id)
    good = np.array(random_actions(env.action_space, 1)[0])
    trajectory(env, [good], seed=0)
    twin = copy.deepcopy(env)
    poisoned = good.copy()
    poisoned.flat[-1], flaw = (np.nan, "nan at index") if good.dtype.kind == "f" else (99, "not in")
    for call, cause in [
        (lambda: env.step(poisoned), flaw),
        (lambda: env.step(np.append(good, 0)), "shape"),
        (lambda: env.step(good[None]), "shape"),
        (lambda: env.step(good.astype(str)), "real numbers"),
        (lambda: env.reset(seed=-1), "seed"),
        (lambda: env.reset(seed=1, options={"task": {"nonsense": 1}}), "task field 'nonsense'"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause) as error:
            call()
        assert "\n" not in str(error.value)
    assert data_equivalence(
        [env.step(good), env.reset()], [twin.step(good), twin.reset()], exact=True
    )


def test_rendering_needs_no_display(env_id):
    envs = gym.make_vec(env_id, 2, render_mode="rgb_array")
    envs.reset(seed=0)
    before = envs.render()
    for action in random_actions(envs.action_space, 3):
        envs.step(action)
    assert len(before) == 2
    assert before[0].dtype == np.uint8
    assert before[0].shape[2] == 3
    assert (before[0] != envs.render()[0]).any()


def test_pictures_outlive_another_package_that_quits_pygame(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    for stop, start in (pygame.quit, pygame.font.init), (pygame.font.quit, lambda: None):
        stop()
        start()
        assert (env.render() == before).all()


def test_sb3_may_edit_each_info_in_place(env_id):
    venv = evergym.make_sb3_env(env_id, 3, seed=0)
    venv.reset()
    for actions in random_actions(gym.vector.utils.batch_space(venv.action_space, 3), 2):
        for info in venv.step(actions)[3]:
            assert "mine" not in info
            info["mine"] = True


def test_a_forked_env_works_after_threads_have_run(env_id):
    threaded = gym.make_vec(env_id, 64, num_threads=2)
    actions = random_actions(threaded.action_space, 1)[0]
    threaded.reset(seed=0)
    expected = threaded.step(actions)[0][:2]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        forked = gym.make_vec(env_id, 2, "async", {"context": "fork"})
    forked.reset(seed=0)
    assert (forked.step(actions[:2])[0] == expected).all()
    forked.close()


def test_imports_are_lazy(env_id):
    program = f"""
import sys, gymnasium, evergym
assert all(entry.description for group in evergym.catalogue().values() for entry in group)
assert not {{"numba", "pydantic", "torch"}} & set(sys.modules)
gymnasium.make("{env_id}").reset()
assert not {{"torch", "pygame", "matplotlib", "Box2D"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
