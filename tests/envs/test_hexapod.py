"""The creatures' bodies, and the Hexapod against MuJoCo stepped by hand."""

import copy
import itertools

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from helpers import FADING, HEXAPOD, random_actions
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.envs.creatures.bodies import add_creature
from evergym.envs.hexapod.simulator import hexapod_spec
from evergym.envs.hexapod.task import LEGS


@pytest.mark.parametrize(
    ("species", "mass", "actions", "sumo_observations"),
    [("ant", 2.368, 8, 120), ("bug", 2.310, 12, 164), ("spider", 2.829, 16, 208)],
)
def test_bodies_have_the_published_sizes(species, mass, actions, sumo_observations):
    spec = mujoco.MjSpec()
    add_creature(spec, species)
    model = spec.compile()
    assert model.body_mass.sum() == pytest.approx(mass, abs=5e-4)
    assert model.nu == actions
    assert model.nq + model.nv + 6 * (model.nbody - 1) + 13 == sumo_observations
    assert model.dof_armature.tolist() == model.dof_damping.tolist() == [0] * 6 + [1] * actions


def test_legs_are_named_for_a_hexapod_that_heads_east():
    model = hexapod_spec().compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for leg in LEGS:
        row, side = leg.split("_")
        x, y, _ = data.geom(f"{leg}_shin").xpos.round(9)
        assert np.sign(x) == {"front": 1, "middle": 0, "back": -1}[row]
        assert np.sign(y) == {"left": 1, "right": -1}[side]


@pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
def test_a_weak_leg_acts_like_a_model_compiled_with_weak_motors(integrator):
    task = {"front_left": 0.25, "back_right": 0}
    env = gym.make(HEXAPOD, task=task, integrator=integrator)
    spec = hexapod_spec(integrator)
    spec.compiler.fusestatic = False
    for leg, joint in itertools.product(task, ["hip", "ankle"]):
        spec.actuator(f"{leg}_{joint}").gear[0] = 150 * task[leg]
    model = spec.compile()
    data = mujoco.MjData(model)
    env.reset(seed=0)
    batch = env.unwrapped.simulator.batch
    data.qpos, data.qvel = batch.qpos[0], batch.qvel[0]
    start = data.qpos[0]
    for action in random_actions(env.action_space, 12):
        before = data.qpos[0]
        data.ctrl = 2 * action  # MuJoCo clips it before the gear
        mujoco.mj_step(model, data, 5)
        observation, reward, *_, info = env.step(2 * action)
        assert observation == pytest.approx(np.r_[data.qpos, data.qvel], abs=1e-3)
        assert reward == pytest.approx(data.qpos[0] - before, abs=1e-5)
        assert info["distance"] == pytest.approx(data.qpos[0] - start, abs=1e-4)


def test_position_can_be_left_out():
    whole, cut = (gym.make(HEXAPOD, position=p).reset(seed=0)[0] for p in (True, False))
    assert (cut == whole[2:]).all()


@pytest.mark.parametrize(("degrees", "falls"), [(85, False), (95, True)])
@pytest.mark.parametrize("axis", [(1, 0, 0), (0.6, 0.8, 0)])
def test_it_ends_when_it_has_turned_over(degrees, falls, axis):
    env = gym.make(HEXAPOD)
    env.reset(seed=0)
    batch = env.unwrapped.simulator.batch
    half = np.radians(degrees) / 2
    batch.qpos[0, 2:7] = 5, np.cos(half), *np.sin(half) * np.array(axis)
    _, _, terminated, _, info = env.step(np.zeros(12))
    assert (terminated, info["reason"]) == (falls, "turned over" if falls else "")


def test_success_is_to_be_past_the_goal():
    env = gym.make(HEXAPOD, task={"goal": 0.9})
    env.reset(seed=0)
    batch = env.unwrapped.simulator.batch
    batch.qpos[0, 2], batch.qvel[0, 0] = 5, 10
    assert [env.step(np.zeros(12))[4]["is_success"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("field", "value", "what"),
    [("qpos", np.inf, "a position"), ("qvel", np.nan, "a velocity"), ("qvel", 1e9, "an accel")],
)
def test_a_lane_that_diverges_ends_alone(field, value, what, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    envs = gym.make_vec(HEXAPOD, 3)
    first, _ = envs.reset(seed=0)
    twin = copy.deepcopy(envs)
    actions = random_actions(envs.action_space, 3)
    envs.simulator.batch.bind(field)[1, 7] = value
    observations, rewards, terminated, _, infos = envs.step(actions[0])
    assert terminated.tolist() == [False, True, False]
    assert infos["reason"][1].startswith(f"diverged: {what}")
    assert (rewards[1], observations[1].tolist()) == (0, first[1].tolist())
    assert (observations[::2] == twin.step(actions[0])[0][::2]).all()
    for action in actions[1:]:
        observations, _, terminated, _, infos = envs.step(action)
        assert (observations[::2] == twin.step(action)[0][::2]).all()
        assert not terminated.any()
        assert not any(infos["reason"])


def weak_legs(task):
    return {leg: getattr(task, leg) for leg in LEGS if getattr(task, leg) < 1}


def test_two_legs_fade_in_sixths_and_then_two_others():
    env = gym.make(FADING)
    pairs = set()
    env.reset(seed=0)
    for _ in range(5):
        assert not weak_legs(env.unwrapped.task)
        fades = []
        for _ in range(6):
            env.reset()
            fades.append(weak_legs(env.unwrapped.task))
        for sixths, weak in zip([5, 4, 3, 2, 1, 0], fades, strict=True):
            assert weak == pytest.approx(dict.fromkeys(fades[0], sixths / 6))
        pairs.add(tuple(fades[0]))
        assert env.reset()[1]["drift_episode"] == 0
    assert len(pairs) > 1
    assert {len(pair) for pair in pairs} == {2}


def test_the_papers_split():
    def pairs(**options):
        envs = gym.make_vec(FADING, 200, **options)
        envs.reset(seed=0)
        envs.reset()
        return {tuple(weak_legs(task)) for task in envs.tasks}

    test = {(f"{row}_left", f"{row}_right") for row in ("front", "middle", "back")}
    assert pairs(pairs="test") == test
    assert pairs() == set(itertools.combinations(LEGS, 2)) - test
    assert len(pairs(pairs="all")) == 15
    assert pairs(pairs="back_left+front_left") == {("front_left", "back_left")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pairs": "tset"}, "did you mean 'test'"),
        ({"pairs": "front_left"}, "two different legs"),
        ({"pairs": "front_left+front_left"}, "two different legs"),
        ({"task": {"back_left": 1.5}}, "back_left = 1.5"),
        ({"integrator": "euler"}, "rk4"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        gym.make(FADING, **arguments)


def test_weaker_legs_are_drawn_redder():
    def redness(strength):
        env = gym.make(HEXAPOD, render_mode="rgb_array", task={"middle_right": strength})
        env.reset(seed=0)
        above_caption = env.render()[:-40].astype(int)
        return (above_caption[..., 0] - above_caption[..., 2]).max()

    assert redness(1) < 40 < redness(0.3) < redness(0)


@given(st.integers(0, 2**32))
def test_a_mutation_changes_one_leg(seed):
    rng = np.random.default_rng(seed)
    task = evergym.HexapodTask.sample(rng)
    for _ in range(20):
        task, before = task.mutate(rng), task
        assert sum(getattr(task, leg) != getattr(before, leg) for leg in LEGS) == 1
