"""Playing in real time, with scripted keys."""

import gymnasium as gym
import pygame
import pytest
from helpers import HEXAPOD, SINGLE, WALKER

import evergym


def script(monkeypatch, events):
    """`events` are by frame. The window closes at frame 150."""
    frames = iter(range(151))

    def get():
        key_events = {**events, 150: [(pygame.KEYDOWN, "escape")]}.get(next(frames), ())
        return [
            pygame.Event(event_type, key=pygame.key.key_code(key)) for event_type, key in key_events
        ]

    monkeypatch.setattr(pygame.event, "get", get)


@pytest.mark.parametrize(
    ("env_id", "keys", "first", "then"),
    [(SINGLE, ["right"], [1], [0]), (WALKER, ["w", "k"], [1, 0, 0, -1], [0, 0, 0, -1])],
)
def test_time_starts_at_the_first_key_and_keys_act_until_released(
    monkeypatch, env_id, keys, first, then
):
    script(monkeypatch, {5: [(pygame.KEYDOWN, key) for key in keys], 8: [(pygame.KEYUP, keys[0])]})
    env = gym.make(env_id).unwrapped
    total = 0
    ends = [False]
    env.reset(seed=3)
    for step in range(145):
        if not any(ends):
            _, reward, *ends, _ = env.step(first if step < 3 else then)
            total += reward
    assert evergym.play(env_id, seed=3, speed=10) == [total]


def test_an_environment_with_no_keys_is_refused():
    with pytest.raises(evergym.EvergymError, match="no keys to play with"):
        evergym.play(HEXAPOD)
