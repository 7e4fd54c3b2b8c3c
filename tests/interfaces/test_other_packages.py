"""Learners on environments that were not written with evergym in mind."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text
from helpers import DOUBLE, SINGLE, WALKER

import evergym
from evergym.rollout.adaptation import begin_pass
from evergym.rollout.strategy_loop import play_episodes
from evergym.storage.arrays import pack, unpack

QUIET = {"threads": 1, "progress": False, "report": False}
TINY_PPO = {"num_envs": 3, "n_steps": 8, "batch_size": 24, "n_epochs": 1}
QUICK_PPO = {"num_envs": 16, "n_steps": 16, "batch_size": 128, "learning_rate": 0.01, "hidden": []}


class Scripted(gym.Env):
    """Lasts `length` steps. `reward` is a function of the action, and `observe` of the env."""

    observation_space = Box(-np.inf, np.inf, (1,))

    def __init__(self, reward, observe=lambda env: 0.0, length=1, action_space=None):
        self.reward = reward
        self.observe = observe
        self.length = length
        self.action_space = action_space or Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.generator = np.random.RandomState(seed)
        self.steps = 0
        return np.float32([self.observe(self)]), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        observation = np.float32([self.observe(self)])
        return observation, self.reward(action), self.steps == self.length, False, {}


@pytest.fixture
def register(monkeypatch):
    def register(make):
        monkeypatch.setitem(gym.registry, "Mine-v0", gym.envs.registration.EnvSpec("Mine-v0", make))
        return "Mine-v0"

    return register


def aiming_at(best, space):
    width = np.minimum(space.high - space.low, 1e9)
    return lambda: Scripted(lambda a: -np.abs((a - best) / width).sum(), action_space=space)


@pytest.mark.parametrize(
    ("space", "best"),
    [
        (Box(0, 6, (3,), np.int64), [1, 3, 5]),
        (Box(np.float32([500, -0.01]), np.float32([900, 0.01])), [800, -0.005]),
    ],
    ids=["whole numbers", "unlike ranges"],
)
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("ppo", {"steps": 12_000, **QUICK_PPO}), ("cma-es", {"steps": 600, "hidden": []})],
)
def test_it_finds_the_best_action_in_any_box(register, tmp_path, algorithm, settings, space, best):
    run = evergym.train(algorithm, register(aiming_at(best, space)), tmp_path, **settings, **QUIET)
    action, _ = run.policy().predict(np.zeros(1))
    assert (np.abs(action - best) <= 0.05 * (space.high - space.low)).all()


def test_evolution_explores_from_the_only_bound(register, tmp_path):
    env_id = register(aiming_at([52], Box(50, np.inf, (1,))))
    run = evergym.train("cma-es", env_id, tmp_path, steps=600, hidden=[], **QUIET)
    assert run.policy().predict(np.zeros(1))[0] == pytest.approx([52], abs=0.1)


@pytest.mark.parametrize("strategy", ["none", "tracking"])
def test_strategies_act_in_the_environments_units(register, tmp_path, strategy):
    env_id = register(aiming_at([25], Box(20, 30, (1,), np.int64)))
    run = evergym.train("ppo", env_id, tmp_path, steps=1, log_std_init=-1, **TINY_PPO, **QUIET)
    simulator, chosen = run.environment().simulator(400), run.strategies()[strategy]
    chosen.needs_steps = True
    begin_pass(simulator, chosen, [0] * 400, np.random.default_rng(0))
    episodes = play_episodes(simulator, chosen)
    actions = episodes.actions.ravel()
    assert (actions.mean(), actions.std()) == pytest.approx((25, 5 / np.e), abs=0.3)
    assert episodes.returns == pytest.approx(-np.abs(actions.clip(20, 30).round() - 25) / 10)


def test_a_checkpoint_in_the_environments_units_goes_on_as_the_same_agent(tmp_path):
    """Release 0.1 saved these. Pendulum's torque spans -2 to 2."""
    run = evergym.train("ppo", "Pendulum-v1", tmp_path, steps=1, **TINY_PPO, **QUIET)
    expected = run.strategies()["none"].agent.parameters
    checkpoint = unpack(run.folder.checkpoint)
    learner = checkpoint["algorithm"]["learner"]
    del learner["scaled_actions"]
    learner["policy"]["action_net.weight"] *= 2
    learner["policy"]["action_net.bias"] *= 2
    learner["policy"]["log_std"] += np.log(2)
    run.folder.checkpoint.write_bytes(pack(checkpoint))
    migrated = evergym.Run(tmp_path).strategies()["none"].agent.parameters
    assert migrated.numpy() == pytest.approx(expected.numpy(), abs=1e-6)


@pytest.mark.parametrize("reward", [np.full((1, 1), 2.0), np.float32(2), 2, [2.0]], ids=repr)
def test_a_reward_is_any_one_number(register, tmp_path, reward):
    env_id = register(lambda: Scripted(lambda action: reward, length=3))
    assert evergym.train("es", env_id, tmp_path, steps=1, **QUIET).summary["score"] == 6


@pytest.mark.parametrize("algorithm", ["es", "cma-es", "self-adaptive-es", "ppo", "rnd"])
@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"reward": lambda action: np.nan}, "reward"),
        ({"reward": lambda action: [1, 2]}, "reward must be one number"),
        (
            {"reward": lambda action: 1, "observe": lambda env: [0, np.inf][env.steps]},
            "entry 0 is inf",
        ),
    ],
)
def test_a_bad_number_stops_the_run(register, tmp_path, algorithm, parts, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        evergym.train(algorithm, register(lambda: Scripted(**parts)), tmp_path, steps=1, **QUIET)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_weights_that_overflow_are_not_saved(tmp_path):
    with pytest.raises(evergym.EvergymError, match=r"not finite.*learning_rate"):
        evergym.train("es", SINGLE, tmp_path, steps=10**6, learning_rate=1e39, **QUIET)
    assert not list(tmp_path.rglob("*.safetensors"))


def noisy():
    """It draws from both global generators, and from one of its own that takes 32 bits."""
    return Scripted(
        lambda action: action[0] + random.random() + np.random.normal(),
        lambda env: env.generator.rand() + random.gauss() + np.random.rand(),
        length=11,
    )


def test_an_episode_depends_on_its_seed_alone(register):
    rollout = evergym.Rollout(evergym.environment(register(noisy)))
    network = evergym.Network(rollout.observation_space, rollout.action_space, ())
    jobs = [
        evergym.Job(evergym.Policy(network, np.ones(2)), rollout.env.task, 2**60 + seed)
        for seed in range(20)
    ]
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    together = rollout.run(jobs).returns.tolist()
    assert together == [rollout.run([job]).returns[0] for job in jobs]
    assert len(set(together)) == 20
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), before[2])


@pytest.mark.parametrize("algorithm", ["ppo", "recurrent-ppo", "rnd"])
def test_a_resume_equals_an_unbroken_run(register, tmp_path, algorithm):
    env_id = register(noisy)
    whole = evergym.train(algorithm, env_id, tmp_path / "a", steps=96, **TINY_PPO, **QUIET)
    evergym.train(algorithm, env_id, tmp_path / "b", steps=48, **TINY_PPO, **QUIET)
    resumed = evergym.resume(tmp_path / "b", steps=96, **QUIET)
    assert np.array_equal(whole.policy().weights, resumed.policy().weights)


def test_a_resume_says_when_episodes_do_not_repeat(register, tmp_path):
    unseeded = np.random.default_rng()
    env_id = register(lambda: Scripted(lambda a: 0, lambda env: unseeded.random(), length=50))
    evergym.train("ppo", env_id, tmp_path, steps=24, **TINY_PPO, **QUIET)
    with pytest.warns(UserWarning, match="new episodes"):
        assert evergym.resume(tmp_path, steps=48, **QUIET).summary["steps"] == 48


class Instructed(gym.Env):
    observation_space = Dict(lamp=Discrete(2), mission=Text(20, charset="press the lamp"))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = {"lamp": self.np_random.integers(2), "mission": "press the lamp"}
        return self.observation, {}

    def step(self, action):
        return self.observation, float(action == self.observation["lamp"]), True, False, {}


def test_text_is_named_and_left_out(register, tmp_path):
    with pytest.warns(UserWarning, match="leaves 'mission' out"):
        run = evergym.train("es", register(Instructed), tmp_path, steps=3000, **QUIET)
    for lamp in 0, 1:
        assert run.policy().predict({"lamp": lamp, "mission": "press"})[0] == lamp


@pytest.mark.parametrize("env_id", [SINGLE, DOUBLE, WALKER])
def test_ppo_starts_from_a_bundled_policy_with_no_more_flags(tmp_path, env_id):
    still = {"learning_rate": 1e-9, "max_episode_steps": 300, **TINY_PPO, **QUIET}
    evergym.train("ppo", env_id, tmp_path, steps=1, start_from="bundled", **still)
    bundled = evergym.evaluate(env_id, 10, max_episode_steps=300)["mean"]
    assert evergym.evaluate(tmp_path, 10)["mean"] == pytest.approx(bundled, rel=0.05)


def test_a_users_wrapper_saves_the_episode_inside_it():
    class Reversed(evergym.Wrapper):
        def advance(self, orders, actions):
            super().advance(orders, None if actions is None else -actions)

    first, second = (gym.make_vec(WALKER, 2, wrap=Reversed) for _ in range(2))
    first.reset(seed=0)
    second.reset(seed=9)
    first.step(actions := np.ones((2, 4)))
    second.simulator.restore(first.simulator.state())
    assert np.array_equal(first.step(actions)[0], second.step(actions)[0])


@pytest.mark.parametrize("share", [0.25, 0.02])
def test_self_play_keeps_its_share_of_outsiders_whatever_a_pattern_matches(share):
    from evergym.algorithms.ppo.self_play import SelfPlay

    env = evergym.environment("RoboSumo-v0", task={"opponent": "bundled:version-*"})
    config = SelfPlay.Config(outsiders=share, version_every=1000, **TINY_PPO)
    algorithm = SelfPlay(config, evergym.Rollout(env, 1), np.random.default_rng(0))
    algorithm.learner.learn = lambda steps: (np.zeros((0, 4)), {})
    met = []
    for _ in range(200):
        algorithm.iterate()
        met += algorithm.simulator.opponent_pool(algorithm.simulator.tasks[0])
    assert np.mean([name.startswith("bundled") for name in met]) == pytest.approx(share, abs=0.005)
