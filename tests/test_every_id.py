"""The contract of every registered id, through every face."""

import copy
import functools
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import ALL_IDS, FADING, HEXAPOD, LARGE, SMALL, SUMO, random_actions, trajectory
from stable_baselines3.common import env_checker, vec_env
from stable_baselines3.common.env_util import make_vec_env

import evergym

pytestmark = pytest.mark.parametrize("env_id", ALL_IDS)


def sampled_task(env_id, seed):
    return evergym.environment(env_id).task.sample(np.random.default_rng(seed))


def other_task(env_id, seed=0):
    task = sampled_task(env_id, seed).with_layout(seed)
    if env_id == FADING:  # a pass begins with its two legs whole
        return evergym.HexapodTask(goal=1 + seed)
    return task


@functools.cache
def usual_length(env_id):
    """A step limit that some random episodes reach, and some do not."""
    rollout = evergym.Rollout(evergym.environment(env_id))
    network = evergym.Network(rollout.observation_space, rollout.action_space, ())
    policy = evergym.Policy(network, np.zeros(network.num_weights))
    jobs = [evergym.Job(policy, rollout.env.task, seed, explore=1) for seed in range(30)]
    return min(int(np.median(rollout.run(jobs).lengths)) + (env_id in (LARGE, SMALL)), 200)


def test_gymnasium_checker(env_id):
    check_env(gym.make(env_id).unwrapped)


def test_sb3_checker(env_id):
    env_checker.check_env(gym.make(env_id))


def test_a_trajectory_owes_nothing_to_earlier_episodes(env_id):
    used, fresh = gym.make(env_id), gym.make(env_id, task=sampled_task(env_id, 1))
    actions = random_actions(used.action_space, 300)
    used.unwrapped.set_task(other_task(env_id))
    trajectory(used, actions[::-1], seed=9)
    used.unwrapped.set_task(fresh.unwrapped.task)
    first = trajectory(fresh, actions, seed=1)
    assert trajectory(used, actions, seed=1).tobytes() == first.tobytes()
    assert trajectory(used, actions, seed=2).tobytes() != first.tobytes()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 40, num_threads=2)])
def test_a_copy_carries_all_of_the_state(env_id, make, clone):
    env = make(env_id)
    actions = random_actions(env.action_space, 60)
    trajectory(env, actions[:30], seed=0)
    twin = clone(env)
    ahead = [env.step(action) for action in actions[30:]] + [env.reset()]
    assert data_equivalence(
        [twin.step(a) for a in actions[30:]] + [twin.reset()], ahead, exact=True
    )


@pytest.mark.parametrize(("lanes", "threads"), [(2, 1), (7, 1), (33, 2), (300, 1), (300, 3)])
def test_a_lane_is_bit_identical_in_any_batch(env_id, lanes, threads):
    batch = gym.make_vec(env_id, lanes, num_threads=threads)
    slow = env_id in (HEXAPOD, FADING, SUMO) and lanes > 7
    actions = random_actions(batch.action_space, 2000 // lanes if slow else 250)
    seen = np.array([batch.reset(seed=5)[0]] + [batch.step(action)[0] for action in actions])
    for lane in {0, lanes // 2, lanes - 1}:
        alone = gym.make_vec(env_id, 1)
        own = [alone.reset(seed=5 + lane)[0]] + [alone.step(a[[lane]])[0] for a in actions]
        assert np.array(own).tobytes() == seen[:, lane].tobytes()


def test_observations_are_named_alive_and_in_their_space(env_id):
    envs = gym.make_vec(env_id, 64)
    envs.reset(seed=0)
    gain = 100 if isinstance(envs.action_space, gym.spaces.Box) else 1
    seen = [envs.step(gain * action)[0] for action in random_actions(envs.action_space, 300)]
    assert all(batch in envs.observation_space for batch in seen)
    # Chance finds few of Minecraft2D's tiles and levels; its own test checks each entry.
    # Nothing touches a wrestler's mounts, which lie within its torso and thighs.
    hidden = ["_mount_" in name for name in envs.simulator.observation_names]
    assert ((np.ptp(np.concatenate(seen), axis=0) > 0) | hidden).all() or env_id in (LARGE, SMALL)
    assert len(set(envs.simulator.observation_names)) == seen[0].shape[1]


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_episode_ends_match_gymnasiums_own_vector_env(env_id, mode):
    ours = gym.make_vec(env_id, 5, autoreset_mode=mode, max_episode_steps=usual_length(env_id))
    theirs = gym.make_vec(
        env_id, 5, "sync", {"autoreset_mode": mode}, max_episode_steps=usual_length(env_id)
    )
    assert data_equivalence(ours.reset(seed=3), theirs.reset(seed=3), exact=True)
    endings = np.zeros(2, int)
    for action in random_actions(ours.action_space, 400):
        (*result, info), (*expected, expected_info) = ours.step(action), theirs.step(action)
        assert data_equivalence(result, expected, exact=True)
        assert expected_info.keys() <= info.keys()
        for key, value in expected_info.items():
            assert data_equivalence(info[key], value, exact=True)
        endings += result[2].sum(), result[3].sum()
        if mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            with pytest.raises(evergym.EvergymError, match="has ended"):
                ours.step(action)
            options = {"reset_mask": ended}
            assert (ours.reset(options=options)[0] == theirs.reset(options=dict(options))[0]).all()
            assert list(options) == ["reset_mask"]
    assert endings.min() > 0


def test_episode_ends_match_sb3s_own_vec_env(env_id):
    ours = evergym.make_sb3_env(env_id, 5, seed=3, max_episode_steps=usual_length(env_id))
    theirs = make_vec_env(env_id, 5, seed=3, env_kwargs={"max_episode_steps": usual_length(env_id)})
    assert (ours.reset() == theirs.reset()).all()
    endings = set()
    for actions in random_actions(gym.vector.utils.batch_space(ours.action_space, 5), 400):
        (*result, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        assert data_equivalence(result, expected, exact=True)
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
    assert envs.simulator.max_steps == expected


def test_returned_arrays_are_copies(env_id):
    for env in gym.make(env_id), gym.make_vec(env_id, 2):
        first, second = random_actions(env.action_space, 2)
        results = env.reset(seed=0), env.step(first)
        kept = copy.deepcopy(results)
        env.step(second)
        assert data_equivalence(results, kept, exact=True)


def test_tasks_wait_for_a_reset_and_outlive_autoresets(env_id):
    tasks = [other_task(env_id, seed) for seed in range(3)]
    envs, plain = (gym.make_vec(env_id, 3, max_episode_steps=3) for _ in range(2))
    actions = random_actions(envs.action_space, 20)
    envs.reset(seed=0), plain.reset(seed=0)
    envs.unwrapped.set_tasks(tasks)
    for action in actions[:3]:
        assert (envs.step(action)[0] == plain.step(action)[0]).all()
    seen = np.array([envs.step(action)[0] for action in actions[3:]])
    assert envs.unwrapped.tasks == tuple(tasks) or env_id == FADING  # its own are moved
    for lane, task in enumerate(tasks):
        alone = gym.make_vec(env_id, 1, max_episode_steps=3, task=task)
        alone.reset(seed=lane)
        own = np.array([alone.step(action[[lane]])[0][0] for action in actions])
        assert (own[3:] == seen[:, lane]).all()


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
    venv, task = evergym.make_sb3_env(env_id, 3), other_task(env_id)
    venv.env_method("set_task", task, indices=[1])
    venv.set_attr("note", 7, indices=2)
    venv.reset()
    assert [own == task for own in venv.get_attr("task")] == [False, True, False]
    assert venv.get_attr("note", 2) == [7]
    assert venv.has_attr("action_masks") == (env_id in (LARGE, SMALL))
    assert venv.render().ndim == 3


@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 3)])
def test_bad_input_is_named_and_changes_nothing(env_id, make):
    env = make(env_id)
    good = np.array(random_actions(env.action_space, 1)[0])
    trajectory(env, [good], seed=0)
    twin, poisoned = copy.deepcopy(env), good.copy()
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


def test_subprocess_envs_work_after_threads_have_run(env_id):
    threaded = gym.make_vec(env_id, 64, num_threads=2)
    actions = random_actions(threaded.action_space, 1)[0]
    threaded.reset(seed=0)
    expected = threaded.step(actions)[0][:2]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        forked = gym.make_vec(env_id, 2, "async", {"context": "fork"})
    served = make_vec_env(f"evergym:{env_id}", 2, seed=0, vec_env_cls=vec_env.SubprocVecEnv)
    forked.reset(seed=0), served.reset()
    for envs in forked, served:
        assert (envs.step(actions[:2])[0] == expected).all()
        envs.close()


def test_imports_are_lazy(env_id):
    program = f"""
import sys, gymnasium, evergym
assert not {{"numba", "pydantic", "torch"}} & set(sys.modules)
gymnasium.make("{env_id}").reset()
assert not {{"torch", "pygame", "matplotlib", "Box2D"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
