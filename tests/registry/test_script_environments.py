"""An environment that a script defines must reach processes that have another `__main__`."""

import pickle
import sys

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import evergym

SCRIPT = """
import gymnasium as gym

class Counter(gym.Env):
    observation_space = gym.spaces.Discrete(100)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, start):
        self.start = start

    def reset(self, *, seed=None, options=None):
        return self.start, {}
"""


@pytest.fixture
def env_id(monkeypatch):
    spec = EnvSpec("Counter-v0", "__main__:Counter", max_episode_steps=9, kwargs={"start": 7})
    monkeypatch.setitem(gym.registry, spec.id, spec)
    return spec.id


def test_a_class_named_in_main_is_sent_whole(env_id, monkeypatch):
    script_globals = {"__name__": "__main__"}
    exec(SCRIPT, script_globals)
    with monkeypatch.context() as driver:
        driver.setattr(sys.modules["__main__"], "Counter", script_globals["Counter"], raising=False)
        message = cloudpickle.dumps(evergym.environment(env_id))  # as Ray sends it

    # As in a worker, `__main__` now has no such class.
    env = pickle.loads(message)
    simulator = env.simulator(2)
    simulator.advance(np.full(2, evergym.RESET, np.uint8), None)
    assert simulator.observations.tolist() == [7, 7]
    assert env.max_steps == 9
    assert gym.spec(env_id).entry_point == "__main__:Counter"


def test_a_class_that_main_lacks_is_named(env_id):
    with pytest.raises(evergym.EvergymError, match=r"'__main__:Counter'.* does not define"):
        evergym.environment(env_id)
