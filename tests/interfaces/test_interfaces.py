"""What users of Gymnasium, Stable-Baselines3 and PettingZoo expect of each interface."""

import copy

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from helpers import DOUBLE, HEXAPOD, SINGLE, SUMO
from stable_baselines3.common.vec_env import DummyVecEnv

import evergym
from evergym import EvergymError, Linear, drift

# Indices


def leaning_lanes(tasks, observations):
    lanes = [lane for lane, task in enumerate(tasks) if task.start[2] > 0.15]
    assert lanes == np.flatnonzero(observations[:, 2] > 0.15).tolist()
    return lanes


LEANING = {"start": (0, 0, 0.2, 0, 0, 0)}


@pytest.mark.parametrize(
    ("indices", "lanes"),
    [
        ([True, False, False, True], [0, 3]),
        (np.array([False, False, True, False]), [2]),
        (np.zeros(4, bool), []),
        ((), []),
        (np.array([]), []),
        (np.int64(3), [3]),
        (0, [0]),
        ((3, 1), [1, 3]),
        ({2}, [2]),
        (range(2, 4), [2, 3]),
    ],
)
def test_indices_pick_the_lanes_that_get_a_task(indices, lanes):
    for tasks in LEANING, [LEANING] * len(lanes):
        envs = gym.make_vec(DOUBLE, 4)
        envs.set_tasks(tasks, indices)
        assert leaning_lanes(envs.tasks, envs.reset(seed=0)[0]) == lanes
    for change in (
        lambda venv: venv.set_attr("task", LEANING, indices),
        lambda venv: venv.env_method("set_task", LEANING, indices=indices),
    ):
        venv = evergym.make_sb3_env(DOUBLE, 4)
        change(venv)
        assert leaning_lanes(venv.get_attr("task"), venv.reset()) == lanes


@pytest.mark.parametrize("indices", [[True, False], [0, 4], [0, -5], [1.0], [True, 2], [[0]], "1"])
def test_bad_indices_change_no_lane(indices):
    envs = gym.make_vec(DOUBLE, 4)
    venv = evergym.make_sb3_env(DOUBLE, 4)
    with pytest.raises(EvergymError, match="indices"):
        envs.set_tasks(LEANING, indices)
    with pytest.raises(EvergymError, match="indices"):
        venv.env_method("set_task", LEANING, indices=indices)
    assert leaning_lanes(envs.tasks, envs.reset()[0]) == []
    assert leaning_lanes(venv.get_attr("task"), venv.reset()) == []


def test_sb3_counts_negative_indices_from_the_end():
    venv = evergym.make_sb3_env(DOUBLE, 4)
    venv.env_method("set_task", LEANING, indices=-1)
    assert leaning_lanes(venv.get_attr("task"), venv.reset()) == [3]


# Reset options and seeds

MAKERS = {
    "single": lambda: gym.make(HEXAPOD),
    "vector": lambda: gym.make_vec(HEXAPOD, 2),
    "parallel": lambda: pettingzoo.make("parallel", SUMO),
    "games": lambda: evergym.make_games(SUMO, 2),
}
on_each_interface = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def starts(env, seed=None):
    return [env.reset(seed=seed)[0], env.reset()[0]]


@on_each_interface
def test_an_unknown_reset_option_is_named_and_ignored(make):
    with pytest.warns(UserWarning, match="reset option 'tsak'; did you mean 'task'"):
        first = make().reset(seed=0, options={"tsak": {}})
    assert data_equivalence(first, make().reset(seed=0), exact=True)
    with pytest.raises(EvergymError, match="options are a dict"):
        make().reset(options=["task"])


def test_sb3_names_an_unknown_reset_option():
    venv = evergym.make_sb3_env(DOUBLE, 2)
    venv.set_options([{"low": 0}, {"task": LEANING}])
    with pytest.warns(UserWarning, match="reset option 'low'"):
        observations = venv.reset()
    assert leaning_lanes(venv.get_attr("task"), observations) == [1]


@on_each_interface
def test_np_random_and_its_seed_decide_the_episodes(make):
    env = make()
    first_seed = env.np_random_seed
    assert data_equivalence(starts(env), starts(make(), first_seed), exact=True)
    expected = starts(make(), 7)
    env.np_random = np.random.default_rng(7)
    assert data_equivalence(starts(env), expected, exact=True)
    env.unwrapped.np_random_seed = 7
    env.np_random.random()
    assert data_equivalence(starts(env), expected, exact=True)
    env.reset(seed=3)
    assert env.np_random_seed == 3
    with pytest.raises(EvergymError, match="must be a NumPy Generator"):
        env.np_random = 3


def test_a_generator_moves_on_each_time_that_it_seeds_an_environment():
    generator = np.random.default_rng(0)
    envs = [gym.make(HEXAPOD) for _ in range(3)]
    envs[0].np_random = generator
    envs[1].np_random = copy.deepcopy(generator)
    envs[2].np_random = generator
    first, second, third = (env.reset()[0].tolist() for env in envs)
    assert first != second == third


def test_sb3_sets_the_generator_of_one_environment():
    venv = evergym.make_sb3_env(HEXAPOD, 2)
    venv.set_attr("np_random", np.random.default_rng(7), indices=1)
    first, second = venv.reset().tolist()
    assert first != second == gym.make(HEXAPOD).reset(seed=7)[0].tolist()


# Infos


def test_sb3_serves_another_packages_options_and_infos_as_its_own_vec_env_does():
    ours = evergym.make_sb3_env("Taxi-v4", 2, seed=0, max_episode_steps=3)
    theirs = DummyVecEnv([lambda: gym.make("Taxi-v4", max_episode_steps=3)] * 2)
    theirs.seed(0)

    def assert_same(infos, expected):
        for info, other in zip(infos, expected, strict=True):
            assert "action_mask" in other
            assert all(np.array_equal(info[name], value) for name, value in other.items())

    assert (ours.reset() == theirs.reset()).all()
    for action in range(6):
        assert_same(ours.reset_infos, theirs.reset_infos)
        assert_same(ours.step(np.full(2, action))[3], theirs.step(np.full(2, action))[3])

    poles = evergym.make_sb3_env("CartPole-v1", 2, seed=0)
    poles.set_options([{}, {"low": 0.125, "high": 0.125}])
    assert (poles.reset() == 0.125).all(axis=1).tolist() == [False, True]
    assert (abs(poles.reset()) <= 0.05).all()


def test_numpy_to_torch_converts_numbers_and_keeps_text():
    pytest.importorskip("array_api_compat")
    arguments = {"task": {"opponent": "still", "bout_steps": 1}}
    env = gym.wrappers.NumpyToTorch(gym.make(SUMO, **arguments))
    env.reset(seed=0)
    info = env.step(torch.zeros(env.action_space.shape))[4]
    assert (info["reason"], info["outcome"], info["opponent"]) == ("time", "draw", "still")
    batch = gym.make_vec(SUMO, 2, autoreset_mode="SameStep", **arguments)
    envs = gym.wrappers.vector.NumpyToTorch(batch)
    envs.reset(seed=0)
    infos = envs.step(torch.zeros(envs.action_space.shape))[4]
    assert infos["final_info"]["outcome"].tolist() == ["draw", "draw"]
    assert torch.equal(infos["final_info"]["reward_outcome"], torch.full((2,), -1000.0).double())
    assert isinstance(infos["final_obs"][1], torch.Tensor)


# Arguments


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_unknown_option_is_also_pythons_type_error(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'") as error:
        make(HEXAPOD, frameskip=1)
    assert isinstance(error.value, EvergymError)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_specs_json_keeps_wrappers_and_numpy_values(make):
    growth = drift(half_length_1=Linear(0.25, 0.75, 3), mass_1=np.array([0.5, 0.25]))
    env = make(SINGLE, wrap=[growth, "noisy-tv(4)"], task={"hinge_friction": np.float32(0)})
    twin = make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(starts(twin, 0), starts(env, 0), exact=True)
    task = twin.unwrapped.simulator.tasks[0]
    assert (task.half_length_1, task.mass_1, task.hinge_friction) == (0.5, 0.25, 0)


def test_a_spec_keeps_a_schedule_that_has_no_text():
    class Halving(evergym.Schedule):
        span = 2

        def at(self, episode, last, rng):
            return 0.5**episode

    twin = gym.make(gym.make(SINGLE, wrap=drift(mass_1=Halving())).spec)
    starts(twin, 0)
    assert twin.unwrapped.task.mass_1 == 0.5
