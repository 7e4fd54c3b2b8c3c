"""Schedules, drift, trials, and wrappers written as text."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import DOUBLE, FADING, LARGE, SINGLE, WALKER, random_actions, trajectory
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym import Abrupt, Linear, Periodic, RandomWalk, drift, trial
from evergym.core.simulator import HOLD, RESET, STEP, lanes_with_order


def values(env_id, wrap, field, count, seed=0):
    """Return the value of a task's field in each of the first `count` episodes."""
    env = gym.make(env_id, wrap=wrap)
    history = []
    for episode in range(count):
        env.reset(seed=None if episode else seed)
        history.append(getattr(env.unwrapped.task, field))
    return history


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("schedule", "settings", "expected"),
    [
        (Linear(1, 4, 4), {}, [1, 2, 3, 4, 4, 4]),
        (Linear(1, 4, 4), {"restart": True}, [1, 2, 3, 4, 1, 2]),
        (Linear(1, 4, 4), {"restart": True, "episodes": 2}, [1, 2, 1, 2, 1, 2]),
        (Linear(1, 2, 2), {"every": 2, "restart": True}, [1, 1, 2, 2, 1, 1]),
        (Abrupt(2, 7, 2), {}, [2, 2, 7, 7, 7, 7]),
        (Periodic(0, 4, 4), {}, [0, 2, 4, 2, 0, 2]),
        ([3, 1, 2], {}, [3, 1, 2, 2, 2, 2]),
        (np.array([3, 1, 2]), {"restart": True}, [3, 1, 2, 3, 1, 2]),
        (lambda n: n**2 / 2, {"episodes": 5}, [0, 0.5, 2, 4.5, 8, 8]),
    ],
)
def test_schedules(schedule, settings, expected, as_text):
    wrap = drift(roughness=schedule, **settings)
    roughness = values(WALKER, str(wrap) if as_text else wrap, "roughness", 6)
    assert roughness == pytest.approx(expected)


def test_ranges_and_whole_numbers_drift():
    assert values(WALKER, drift(gap=Linear(0, (1, 3), 3)), "gap", 3) == [(0, 0), (0.5, 1.5), (1, 3)]
    assert values(LARGE, "drift(size=linear(32, 40, 4))", "size", 4) == [32, 35, 37, 40]


@given(st.floats(0, 10), st.floats(0, 10), st.integers(2, 12))
def test_a_line_stays_between_its_ends_and_reaches_both(start, end, episodes):
    line = [float(Linear(start, end, episodes).at(n, None, None)) for n in range(episodes)]
    assert (line[0], line[-1]) == (start, end)
    assert line == sorted(line, reverse=start > end)


def test_a_random_walk_has_its_step_and_its_bounds():
    def walk(step, seed):
        return np.array(
            values(SINGLE, drift(mass_1=RandomWalk(5, step, 1, 9)), "mass_1", 500, seed)
        )

    assert np.diff(walk(0.01, 0)).std() == pytest.approx(0.01, rel=0.1)
    assert (walk(0.01, 0) == walk(0.01, 0)).all()
    assert (walk(0.01, 0) != walk(0.01, 1))[1:].all()
    wild = walk(5, 0)
    assert 1 < wild.min() < 1.2 < 8.8 < wild.max() < 9


def test_each_episode_is_that_of_its_task_and_a_seed_starts_over():
    lengths = [0.05, 0.1, 0.2]
    env = gym.make(DOUBLE, wrap=drift(half_length_2=lengths))
    plain = gym.make(DOUBLE)
    for _ in range(2):
        for episode, length in enumerate(lengths):
            info = env.reset(seed=None if episode else 3)[1]
            assert info == {"is_success": False, "drift_episode": episode}
            plain.reset(options={"task": {"half_length_2": length}})
            assert (env.step([0.5])[0] == plain.step([0.5])[0]).all()


def test_other_fields_can_be_set_under_a_drift():
    venv = evergym.make_sb3_env(WALKER, 2, wrap=drift(roughness=[1, 2, 3]), max_episode_steps=1)
    venv.env_method("set_task", {"stump": 1}, indices=[1])
    venv.reset()
    venv.step(np.zeros((2, 4)))
    venv.reset()
    assert [(t.roughness, t.stump) for t in venv.get_attr("task")] == [(3, (0, 0)), (3, (1, 1))]


def test_a_rollout_samples_the_whole_drift():
    rollout = evergym.Rollout(evergym.environment(SINGLE, wrap=drift(half_length_1=[0.1, 1, 5])))
    still = evergym.Policy(
        evergym.Network(rollout.observation_space, rollout.action_space, ()), np.zeros(5)
    )
    lengths = rollout.run([evergym.Job(still, rollout.env.task, seed) for seed in range(6)]).lengths
    assert lengths[0] < lengths[1] < lengths[2]
    assert (lengths[:3] == lengths[3:]).all()


@pytest.mark.parametrize(
    ("env_id", "wrap", "cause"),
    [
        (WALKER, drift(rughness=Linear(0, 1, 2)), "did you mean 'roughness'"),
        (WALKER, drift(style=[1]), "not numeric"),
        (WALKER, drift(roughness=Linear(0, 11, 10**6)), "leaves the task's range.*roughness"),
        (WALKER, drift(roughness=Periodic(0, 10.001, 6)), "leaves"),
        (WALKER, drift(roughness=RandomWalk(1, 1, -1, 5)), "leaves"),
        (WALKER, drift(roughness=[*[1] * 700, -1, *[1] * 700], stump=[1]), "leaves"),
        (SINGLE, drift(mass_1=[1, 0.001], hinge_friction=Abrupt(0, 1, 1)), "hinge_friction"),
        (WALKER, "drift(roughness=random_walk(9, 1, 0, 5))", "low <= start <= high"),
        (WALKER, "drift(roughness=linear(0, 1e999, 3))", "finite numbers"),
        (WALKER, "drift(roughness=linear(0, 1, 0))", "episodes must be"),
        (WALKER, "drift(roughness=[])", "number of values"),
        (WALKER, drift(), "needs a schedule"),
        (WALKER, "drift(roughness=3)", "not a schedule"),
        (WALKER, "drift(roughness=liner(0, 1, 3))", "did you mean 'linear'"),
        (WALKER, "drift(roughness=linear(0, 1))", "linear: missing .* 'episodes'"),
        (WALKER, "drift(roughness=linear(0, 1, 3)", "cannot read"),
        (WALKER, "drift(roughness=[1].pop())", "cannot read"),
        (WALKER, "drift(roughness=" + "[" * 999 + ")", "cannot read"),
        (WALKER, "noisy-tv(sise=3)", "noisy-tv: .*'sise'"),
        (WALKER, "trial", "needs its `episodes`"),
        (FADING, drift(goal=[1]), "drifts already"),
    ],
)
def test_refused_when_made(env_id, wrap, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        gym.make_vec(env_id, 2, wrap=wrap)


def test_a_task_that_the_drift_would_break_is_refused():
    env = gym.make(SINGLE, wrap=drift(mass_1=[1, 0.001]))
    with pytest.raises(evergym.EvergymError, match="leaves"):
        env.unwrapped.set_task({"hinge_friction": 1})
    assert env.unwrapped.task.hinge_friction < 1


@pytest.mark.parametrize("pushes", [None, 3])
def test_a_trial_is_its_episodes_with_the_last_action_reward_and_flag(pushes):
    growth = drift(half_length_1=Linear(0.2, 0.6, 3))
    joined = gym.make(SINGLE, pushes=pushes, wrap=[growth, trial(steps=15)], max_episode_steps=-1)
    plain = gym.make(SINGLE, pushes=pushes, wrap=growth, max_episode_steps=15)
    actions = iter(random_actions(plain.action_space, 200))
    endings = set()
    for seed in range(3):
        observation, _ = joined.reset(seed=None if seed else 0)
        expected, _ = plain.reset(seed=0)
        assert observation.tolist() == [*expected, *[0] * ((pushes or 1) + 2)]
        for episode in range(3):
            done = False
            while not done:
                action = next(actions)
                expected, reward, *flags, _ = plain.step(action)
                done = any(flags)
                if done and episode < 2:
                    endings.add(tuple(flags))
                    expected, _ = plain.reset()
                    flags = [False, False]
                observation, *rest, _ = joined.step(action)
                taken = gym.spaces.flatten(plain.action_space, action)
                assert observation.tolist() == [*expected, *taken, reward, done]
                assert rest == [reward, *flags]
                assert observation in joined.observation_space
    assert len(endings) > 1


def test_gymnasium_make_is_not_left_to_cut_a_trial_short():
    env = gym.make(FADING, wrap="trial")
    assert env.spec.max_episode_steps == 7 * 200
    env.reset(seed=0)
    episodes = [env.step(np.zeros(12, np.float32))[3:] for _ in range(201)]
    assert not any(truncated for truncated, _ in episodes)
    assert [info["trial_episode"] for _, info in episodes[198:]] == [0, 1, 1]


def test_a_saved_trial_goes_on_as_it_would_have():
    wrap = [drift(mass_1=RandomWalk(1, 1, 0.1, 5)), "trial(3)"]
    envs, other = (gym.make_vec(SINGLE, 4, wrap=wrap, max_episode_steps=7) for _ in range(2))
    actions = random_actions(envs.action_space, 60)
    trajectory(envs, actions[:30], seed=0)
    other.reset(seed=9)
    other.simulator.restore(envs.simulator.state())
    for action in actions[30:]:
        assert (envs.step(action)[0] == other.step(action)[0]).all()


@given(st.lists(st.sampled_from([HOLD, STEP, RESET]), min_size=1), st.sampled_from(["u1", "i8"]))
def test_lanes_are_found_by_their_order(orders, dtype):
    expected = [lane for lane, order in enumerate(orders) if order == RESET]
    assert lanes_with_order(RESET, np.array(orders, dtype)) == expected
