"""Networks, policies and their files."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import WALKER, walking_policy
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.evaluation import evaluate_policy

import evergym
from evergym import Network, Policy
from evergym.storage import arrays

OBSERVATION_SPACES = [
    spaces.Box(-3, 3, (5,)),
    spaces.Box(0, 4, (2, 3), np.uint8),
    spaces.Discrete(7, start=-2),
    spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]),
    spaces.Dict(b=spaces.Discrete(2), a=spaces.Box(-np.inf, np.inf, (2,))),
]
ACTION_SPACES = [
    spaces.Box(np.float32([-1, 0, 2]), np.float32([1, 10, 3])),
    spaces.Box(-np.inf, np.inf, (2, 2)),
    spaces.Discrete(4, start=1),
    spaces.MultiDiscrete([3, 2]),
    spaces.MultiBinary(3),
]
NUM_CHOICES = {spaces.Discrete: [4], spaces.MultiDiscrete: [3, 2], spaces.MultiBinary: [2, 2, 2]}


@st.composite
def policies(draw):
    hidden = draw(st.lists(st.integers(1, 50), max_size=3))
    recurrent = bool(hidden) and draw(st.booleans())
    normalised = draw(st.booleans())
    observation_space = draw(st.sampled_from(OBSERVATION_SPACES))
    action_space = draw(st.sampled_from(ACTION_SPACES))
    network = Network(observation_space, action_space, hidden, recurrent, normalised)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    normaliser = rng.uniform(0.2, 1, (2, network.num_inputs)).astype("f") if normalised else None
    return Policy(network, rng.normal(0, 0.2, network.num_weights).astype("f"), normaliser)


def numpy_actions(policy, observations):
    """Yield the policy's actions for one episode, computed in plain NumPy."""
    network = policy.network
    space = network.action_space
    choices = NUM_CHOICES.get(type(space))
    sizes = [*network.hidden, network.num_actions if choices is None else sum(choices)]
    memory = [np.zeros(size) for size in network.hidden]
    for observation in observations:
        x = spaces.flatten(network.observation_space, observation).astype(float)
        weights = policy.weights
        if network.normalised:
            x = np.clip((x - policy.normaliser[0]) / policy.normaliser[1], -5, 5)
        for layer, size in enumerate(sizes):
            is_hidden = layer < len(memory)
            x = np.r_[x, memory[layer] if network.recurrent and is_hidden else [], 1]
            matrix, weights = np.split(weights, [len(x) * size])
            x = x @ matrix.reshape(len(x), size)
            if is_hidden:
                x = memory[layer] = np.tanh(x)
        if choices is not None:
            picked = [part.argmax() for part in np.split(x, np.cumsum(choices)[:-1])]
            yield np.reshape(picked, space.shape) + getattr(space, "start", 0)
        elif space.is_bounded():
            yield space.low + (np.tanh(x) + 1) / 2 * (space.high - space.low)
        else:
            yield x.reshape(space.shape)


@given(policies())
def test_a_policy_acts_as_numpy_would_also_after_saving(tmp_path_factory, policy):
    path = tmp_path_factory.mktemp("policy") / "p.safetensors"
    space = policy.network.observation_space
    policy.save(path)
    space.seed(0)
    observations = [space.sample() for _ in range(4)]
    for agent in policy, evergym.load_policy(path), pickle.loads(pickle.dumps(policy)):
        state = None
        for observation, expected in zip(
            observations, numpy_actions(policy, observations), strict=True
        ):
            action, state = agent.predict(observation, state)
            assert action in policy.network.action_space
            assert action == pytest.approx(expected, abs=2e-5)


def test_memory_is_cleared_where_an_episode_starts():
    network = Network(OBSERVATION_SPACES[0], ACTION_SPACES[0], [6], recurrent=True)
    observations = np.ones((2, 5))
    policy = Policy(network, np.random.default_rng(0).normal(size=network.num_weights))
    first, state = policy.predict(observations)
    second, _ = policy.predict(observations, state, episode_start=np.array([True, False]))
    assert (second == first).all(axis=1).tolist() == [True, False]


def test_sb3_evaluates_our_policies():
    mean, _ = evaluate_policy(walking_policy(), evergym.make_sb3_env(WALKER, 8, seed=0), 8)
    assert mean > 200


def test_our_policies_walk_in_gymnasiums_walker():
    env = gym.make("BipedalWalker-v3")
    policy = walking_policy()
    returns = []
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        episode_return = 0
        done = False
        while not done:
            action, _ = policy.predict(observation)
            observation, reward, terminated, truncated, _ = env.step(action)
            episode_return += reward
            done = terminated or truncated
        returns.append(episode_return)
    assert np.median(returns) > 230


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden": [41, 40]}, "not a sound policy file.*weights"),
        ({"hidden": [10**6] * 2}, "the limit is"),
        ({"hidden": [-1]}, "layers need units"),
        ({"normaliser": np.zeros((2, 3))}, "normaliser"),
        ({"action_space": {"kind": "os.system"}}, "not a sound policy file"),
        ({"format": 2}, "upgrade evergym"),
    ],
)
def test_a_policy_file_that_lies_is_refused(tmp_path, change, message):
    path = tmp_path / "p.safetensors"
    walking_policy().save(path)
    path.write_bytes(arrays.pack({**arrays.unpack(path), **change}))
    with pytest.raises(evergym.EvergymError, match=message):
        evergym.load_policy(path)


def test_a_misshapen_observation_is_refused():
    with pytest.raises(evergym.EvergymError, match=r"shape \(23,\); expected \(24,\)"):
        walking_policy().predict(np.zeros(23))


def test_a_table_of_continuous_actions_has_neutral_weights():
    table = Network(spaces.Box(-1, 1, (2,)), ACTION_SPACES[0], [], edges=[[0], [-0.5, 0.5]])
    assert table.neutral_weights().tolist() == [0] * (2 * 3 * 3)
