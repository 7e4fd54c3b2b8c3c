"""An episode has its whole length on every interface, unless the user limits it."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.envs.registration import EnvSpec
from helpers import HEXAPOD, SUMO

import evergym
from evergym import trial

LONG_BOUT = {"opponent": "still", "bout_steps": 520}


def from_json(env):
    return EnvSpec.from_json(env.spec.to_json())


def idle_length(env, options=None):
    """Count the steps of a Gymnasium environment's episode, with no force on any motor."""
    env.reset(seed=0, options=options)
    action = np.zeros(env.action_space.shape, np.float32)
    return next(step for step in range(1, 2000) if np.any(env.step(action)[2:4]))


def idle_sb3_length(venv):
    venv.reset()
    action = np.zeros((1, *venv.action_space.shape), np.float32)
    return next(step for step in range(1, 2000) if venv.step(action)[2][0])


@pytest.mark.parametrize(
    ("env_id", "arguments", "length"),
    [
        (HEXAPOD, {}, 200),
        (HEXAPOD, {"wrap": trial(2)}, 400),
        (HEXAPOD, {"wrap": "trial(3, 70)"}, 210),
        (HEXAPOD, {"wrap": trial(2, steps=210)}, 420),
        (SUMO, {"task": LONG_BOUT}, 520),
        (SUMO, {"task": LONG_BOUT, "max_episode_steps": 500}, 500),
    ],
)
def test_an_episode_has_its_whole_length_on_every_interface(env_id, arguments, length):
    for make in gym.make, gym.make_vec:
        env = make(env_id, **arguments)
        assert env.spec.max_episode_steps == length
        assert idle_length(env) == idle_length(make(from_json(env))) == length
    assert idle_length(gym.make_vec(env_id, 1, "sync", **arguments)) == length
    assert idle_sb3_length(evergym.make_sb3_env(env_id, seed=0, **arguments)) == length
    assert gym.spec(env_id).max_episode_steps == {HEXAPOD: 200, SUMO: 500}[env_id]


@pytest.mark.parametrize("limit", [200, 250])
def test_a_limit_given_to_make_cuts_the_whole_trial(limit):
    env = gym.make(HEXAPOD, wrap=trial(2), max_episode_steps=limit)
    assert idle_length(env) == idle_length(gym.make(env.spec)) == limit


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_bout_may_be_made_longer_at_a_reset(make):
    assert idle_length(make(SUMO), {"task": LONG_BOUT}) == 520


@pytest.mark.parametrize(("limit", "length"), [({}, 520), ({"max_episode_steps": 9}, 9)])
def test_both_players_get_the_whole_bout(limit, length):
    games = evergym.make_games(SUMO, task=LONG_BOUT, **limit)
    game = pettingzoo.make("parallel", SUMO, task=LONG_BOUT, **limit)
    games.reset(seed=0)
    game.reset(seed=0)
    actions = {player: np.zeros(space.shape) for player, space in game.action_spaces.items()}
    for step in range(1, length + 1):
        truncated = games.step({player: action[None] for player, action in actions.items()})[3]
        assert truncated[0] == game.step(actions)[3]["player_0"] == (step == length)
