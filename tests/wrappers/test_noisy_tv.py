"""The noisy TV, on flat observations and on pictures."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from helpers import DOUBLE, SMALL, random_actions

import evergym


def test_static_is_fair_and_fresh_and_leaves_the_world_alone():
    noisy = gym.make_vec(SMALL, 50, wrap="noisy-tv")
    plain = gym.make_vec(SMALL, 50)
    noisy.reset(seed=0)
    plain.reset(seed=0)
    screens = []
    for action in random_actions(plain.action_space, 40):
        observations, *outcome, _ = noisy.step(action)
        expected, *expected_outcome, _ = plain.step(action)
        assert observations in noisy.observation_space
        assert (observations[:, :742] == expected).all()
        assert np.array_equal(outcome, expected_outcome)
        screens.append(observations[:, 742:])
    assert np.mean(screens) == pytest.approx(0.5, abs=0.01)
    assert len(np.unique(np.concatenate(screens), axis=0)) == 2000
    alone = gym.make(SMALL, wrap="noisy-tv")
    assert (alone.reset(seed=7)[0] == noisy.reset(seed=0)[0][7]).all()


@pytest.mark.parametrize(
    ("env_id", "off", "on"), [(SMALL, 9, 10), (DOUBLE, [-0.1], [0.1]), ("FrozenLake-v1", 0, 3)]
)
def test_the_remote_shows_static_for_one_step(env_id, off, on):
    simulator = evergym.environment(env_id, wrap="remote-tv").simulator()
    shown = []
    for order, action in [(evergym.RESET, on), *((evergym.STEP, a) for a in (off, on, off, on))]:
        simulator.advance(np.array([order], np.uint8), np.array([action]))
        shown.append(simulator.observations[0, -128:].any())
    assert shown == [False, False, True, False, True]


def test_on_a_picture_it_covers_a_corner():
    noisy, plain = (gym.make(SMALL, observation="pixels", wrap=wrap) for wrap in ("noisy-tv", ()))
    changed = (noisy.reset(seed=0)[0] != plain.reset(seed=0)[0]).any(axis=2)
    assert changed[:18, :18].all()
    assert changed.sum() == 18 * 18
    assert noisy.unwrapped.action_masks().shape == (11,)


def test_a_trigger_outside_the_actions_is_refused():
    with pytest.raises(evergym.EvergymError, match="trigger must be from -11 to 10"):
        gym.make(SMALL, wrap=functools.partial(evergym.NoisyTV, trigger=11))
