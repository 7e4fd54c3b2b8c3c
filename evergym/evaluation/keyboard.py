"""Lets a person play an environment at the keyboard."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.settings import Seed, Settings
from evergym.core.simulator import RESET, STEP, Simulator
from evergym.registry.environments import environment, full_id
from evergym.rendering.window import Window
from evergym.runs.config import listed_wrappers, settings_types, sort_settings

_TURN_BASED_FPS = 60
_NEW_EPISODE_KEY = "return"


class _PlaySettings(Settings):
    seed: Seed | None
    speed: float = Field(ge=0.02, le=10)


def play(
    env: str = "Minecraft2D-v0",
    *,
    seed: int | None = None,
    speed: float = 0.5,
    wrap: Any = (),
    **changes: Any,
) -> list[float]:
    """Play in a window until it is closed, and return the return of each finished episode.

    Where time runs by itself, it starts at the first key.

    Args:
        env: The environment's id.
        seed: The seed of the episodes. By default they differ each time.
        speed: Where time runs by itself, its rate as a multiple of real time.
        wrap: Wrappers, innermost first.
        **changes: Task fields and options.
    """
    tables = sort_settings(changes, settings_types(None, full_id(env)))
    played_env = environment(env, tables["task"], wrap=listed_wrappers(wrap), **tables["options"])
    settings = _PlaySettings(seed=seed, speed=speed)
    with closing(played_env.simulator()) as simulator:
        if not (simulator.keys or simulator.levers):
            raise EvergymError(
                f"{played_env.id} has no keys to play with; try Minecraft2D-v0, BipedalWalker-v0, "
                "or SingleCartPole-v0 without --pushes"
            )
        if settings.seed is not None:
            simulator.seed(0, settings.seed)
        fps = simulator.fps * settings.speed if simulator.levers else _TURN_BASED_FPS
        with closing(Window(fps, needs_display="playing needs one")) as window:
            _print_controls(simulator)
            return _play_until_closed(simulator, window)


def _print_controls(simulator: Simulator) -> None:
    keys = simulator.keys or [" ".join(key_pair) for key_pair in simulator.levers]
    action_names = simulator.action_names or range(len(keys))
    controls = [
        *zip(keys, action_names, strict=True),
        (_NEW_EPISODE_KEY, "new episode"),
        ("escape", "quit"),
    ]
    for key, meaning in controls:
        print(f"{key:>10}  {meaning}")


def _play_until_closed(simulator: Simulator, window: Window) -> list[float]:
    returns = []
    pressed_keys = [_NEW_EPISODE_KEY]
    while window.is_open:
        if _NEW_EPISODE_KEY in pressed_keys:
            simulator.advance(np.array([RESET], np.uint8), None)
            picture = simulator.draw(0)
            episode_return = 0.0
            started = False
            done = False
            while _NEW_EPISODE_KEY in pressed_keys:  # only later keys belong to the new episode
                pressed_keys.pop(0)
        if pressed_keys:
            started = True

        for action in _actions_for_keys(simulator, pressed_keys, window.held_keys):
            if done or not started:
                break
            simulator.advance(np.array([STEP], np.uint8), action)
            picture = simulator.draw(0)
            episode_return += simulator.rewards.item()
            done = bool(simulator.terminated[0] or simulator.truncated[0])
            if done:
                returns.append(episode_return)
                print(f"{'won' if simulator.success[0] else 'over'}: return {episode_return:g}")

        if not started:
            caption = "Press a key to start"
        elif done:
            caption = "Enter for a new episode"
        else:
            caption = f"evergym: return {episode_return:.0f}"
        pressed_keys = window.show(picture, caption)
    return returns


def _actions_for_keys(
    simulator: Simulator, pressed_keys: Sequence[str], held_keys: set[str]
) -> Iterator[np.ndarray]:
    """Yield this frame's actions, each as a batch of one.

    A real-time environment takes one action in each frame, with a pair of keys for each entry.
    A turn-based one takes an action for each key that was pressed.
    """
    if simulator.levers:
        space: Any = simulator.action_space
        down = held_keys.union(pressed_keys)  # a tap between two frames counts too
        directions = np.array(
            [int(high in down) - int(low in down) for low, high in simulator.levers]
        )
        action = space.low + (space.high - space.low) * (directions + 1) / 2
        yield action[None]
    for key in pressed_keys:
        if key in simulator.keys:
            yield np.array([simulator.keys.index(key)])
