"""The fast engine against Box2D, and both against Gymnasium's own walker."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from box2d_oracle import copy_state, joint_limit_states
from helpers import HARDCORE, RESET, STEP, WALKER, random_actions, trajectory, walking_policy

import evergym
from evergym.envs.walker import body
from evergym.envs.walker.dimensions import SEGMENT
from evergym.envs.walker.state import MAX_CONTACTS, MAX_TOUCHING

TERRAINS = {
    "flat": (WALKER, {"roughness": 0}),
    "rough": (WALKER, {"roughness": 6}),
    "gaps": (WALKER, {"gap": (0, 3)}),
    "stumps": (WALKER, {"stump": (0, 1.5)}),
    "stairs": (WALKER, {"stair_height": (0, 1), "stair_steps": (1, 9)}),
    "hardcore": (HARDCORE, {}),
    "cliff": (WALKER, {"profile": [0, -1, -3, -12, -13, -30], "boxes": [(27, 28, -30, -28)]}),
}


def one_step_errors(env_id, task, act, steps):
    """Return the engines' largest difference after each step, and the fast engine's sub-steps.

    Before every step, the fast engine is given Box2D's state.
    """
    fast, reference = (
        evergym.environment(env_id, task, 400, engine=engine).simulator()
        for engine in ("fast", "box2d")
    )
    fast.seed(0, 0)
    reference.seed(0, 0)
    errors = []
    impacts = 0
    ended = True
    for _ in range(steps):
        if ended:
            fast.advance(RESET, None)
            reference.advance(RESET, None)
            limit_states = [0, 1, 0, 1]  # straight knees are past their limits
        world = reference.worlds[0]
        copy_state(world, limit_states, fast.states[0])
        limit_states = joint_limit_states(world)
        action = act(reference.observations)
        fast.advance(STEP, action)
        reference.advance(STEP, action)
        differences = [fast.observations - reference.observations, fast.rewards - reference.rewards]
        errors.append(max(abs(difference).max() for difference in differences))
        parts = fast.states[0]["parts"]
        impacts += sum(part["contacts"]["impacts"][: part["num_contacts"]].sum() for part in parts)
        ended = reference.terminated[0] or reference.truncated[0]
    return np.array(errors), impacts


@pytest.mark.parametrize("noise", [0.2, 5], ids=["walking", "flailing"])
@pytest.mark.parametrize("terrain", TERRAINS)
def test_one_step_matches_box2d(terrain, noise):
    policy = walking_policy()
    rng = np.random.default_rng(0)

    def act(observations):
        return policy.predict(observations)[0] + noise * rng.normal(size=4)

    errors, impacts = one_step_errors(*TERRAINS[terrain], act, 2000)
    assert impacts > 50
    assert np.median(errors) < 5e-5
    # Now and then rounding tips a threshold, such as whether two shapes touch.
    assert (errors > 1e-3).mean() < 0.004


def test_a_still_walker_sleeps_as_in_box2d():
    asleep = []

    def brace(observations):
        speeds = observations[0, [1, 2, 3, 5, 7]]
        asleep.append(not speeds.any())
        return np.array([[1, -1, -1, 1]]) * min(1, len(asleep) / 100)

    errors, _ = one_step_errors(WALKER, {"roughness": 0}, brace, 400)
    assert any(asleep)
    assert errors[np.flatnonzero(asleep) - 1].max() < 1e-4


def test_mass_properties_match_box2d():
    env = gym.make("BipedalWalker-v3").unwrapped
    env.reset(seed=0)
    parts = [env.hull, *env.legs]
    assert pytest.approx([part.mass for part in parts], rel=1e-5) == body.MASS
    about_centre = [part.inertia - part.mass * part.localCenter.lengthSquared for part in parts]
    assert pytest.approx(about_centre, rel=1e-5) == body.INERTIA


class _FixedGenerator:
    """Stands in for Gymnasium's generator: flat ground, and a chosen starting push."""

    def __init__(self, push):
        self.push = push

    def uniform(self, low, high):
        return self.push if (low, high) == (-5, 5) else 0.0

    def integers(self, low, high):
        return low


@pytest.mark.parametrize("engine", ["fast", "box2d"])
@pytest.mark.parametrize("seed", range(4))
def test_episodes_begin_as_in_gymnasium(engine, seed):
    ours = gym.make(WALKER, task={"roughness": 0}, engine=engine)
    theirs = gym.make("BipedalWalker-v3")
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    first = ours.reset(seed=seed)[0]
    speeds = ours.unwrapped.simulator.states[0]["parts"]["velocity"]["linear"]["x"]
    theirs.unwrapped.np_random = _FixedGenerator(float(body.MASS @ speeds * body.FPS))
    assert first == pytest.approx(theirs.reset()[0], abs=1e-4)
    not_feet = np.delete(np.arange(24), [8, 13])  # Gymnasium clears a foot's flag too soon
    for action in random_actions(ours.action_space, 15, seed):
        result, expected = ours.step(1.5 * action), theirs.step(1.5 * action)
        assert result[0][not_feet] == pytest.approx(expected[0][not_feet], abs=2e-3)
        assert result[1] == pytest.approx(expected[1], abs=2e-3)


@pytest.mark.parametrize("terrain", TERRAINS)
def test_sensors_match_box2ds_own_queries(terrain):
    env_id, task = TERRAINS[terrain]
    env = gym.make(env_id, task=task, engine="box2d", max_episode_steps=500)
    policy = walking_policy()
    from Box2D import b2RayCastInput, b2RayCastOutput

    observation, _ = env.reset(seed=0)
    for step in range(800):
        observation, _, terminated, truncated, _ = env.step(policy.predict(observation)[0])
        world = env.unwrapped.simulator.worlds[0]
        shins = world.parts[body.FIRST_SHIN], world.parts[body.SECOND_SHIN]
        feet = [any(edge.contact.touching for edge in shin.contacts) for shin in shins]
        assert observation[[8, 13]].tolist() == feet
        if step % 40 == 0:
            origin = world.parts[body.HULL].position
            hit = b2RayCastOutput()
            fixtures = [piece.fixtures[0] for piece in world.ground]
            for ray, reading in enumerate(observation[14:]):
                reach = 160 / 30 * np.sin(0.15 * ray), -160 / 30 * np.cos(0.15 * ray)
                cast = b2RayCastInput(p1=origin, p2=origin + reach, maxFraction=1)
                fractions = [hit.fraction for fixture in fixtures if fixture.RayCast(hit, cast, 0)]
                assert reading == pytest.approx(min(fractions, default=1), abs=1e-4)
        if terminated or truncated:
            observation, _ = env.reset()


@pytest.mark.parametrize(
    ("x", "earned", "reward", "success"),
    [
        (190.1 * SEGMENT, 230, None, True),
        (190.1 * SEGMENT, -400, None, False),
        (-0.1, 300, -100, False),
    ],
    ids=["arrives", "arrives poor", "leaves backwards"],
)
def test_endings(x, earned, reward, success):
    env = gym.make(WALKER, task={"roughness": 0})
    env.reset(seed=0)
    state = env.unwrapped.simulator.states[0]
    centres = state["parts"]["pose"]["centre"]
    centres["x"] += x - centres["x"][0]
    centres["y"] += 1
    state["total_reward"] = earned
    _, last_reward, terminated, truncated, info = env.step(np.zeros(4))
    assert (terminated, truncated, info["is_success"]) == (True, False, success)
    if reward is None:
        assert last_reward > 0
    else:
        assert last_reward == reward


@pytest.mark.parametrize("engine", ["fast", "box2d"])
def test_a_limp_walker_falls_when_gymnasiums_does(engine):
    ours = gym.make(WALKER, task={"roughness": 0}, engine=engine)
    theirs = gym.make("BipedalWalker-v3")
    ends = []
    for env in ours, theirs:
        env.reset(seed=0)
        steps = [env.step(np.zeros(4))[1:3] for _ in range(200)]
        ends.append(steps.index((-100, True)))
    assert ends[0] == pytest.approx(ends[1], abs=15)


def test_both_engines_score_a_policy_alike():
    medians = []
    for engine in "fast", "box2d":
        env = evergym.environment(WALKER, engine=engine)
        policy = walking_policy()
        scores = evergym.Rollout(env).run(
            [evergym.Job(policy, env.task, seed) for seed in range(24)]
        )
        medians.append(np.median(scores.returns))
    assert medians[0] > 230
    assert medians[0] == pytest.approx(medians[1], abs=3)


def test_box2d_has_no_hidden_state_and_refuses_to_be_copied():
    env = gym.make(HARDCORE, engine="box2d")
    actions = random_actions(env.action_space, 300)
    assert (trajectory(env, actions, 0) == trajectory(env, actions, 0)).all()
    with pytest.raises(evergym.EvergymError, match="cannot be copied"):
        copy.deepcopy(env)


def test_the_hardest_courses_under_extreme_actions_stay_finite():
    envs = gym.make_vec(WALKER, 128)
    rng = np.random.default_rng(0)
    tasks = [evergym.WalkerTask.sample(rng) for _ in range(120)]
    tasks += [{"profile": rng.uniform(-200, top, 180)} for top in [-199, 200] * 4]
    policy = walking_policy()
    observations, _ = envs.reset(seed=0, options={"task": tasks})
    for _ in range(2000):
        actions = policy.predict(observations)[0] + rng.normal(0, 0.2, (128, 4))
        observations, rewards, *_ = envs.step(1e30 * actions)
        assert np.isfinite(rewards).all()
        assert observations in envs.observation_space
        parts = envs.unwrapped.simulator.states["parts"]
        assert parts["num_contacts"].max() < MAX_CONTACTS
        assert parts["touching"].max() < MAX_TOUCHING
