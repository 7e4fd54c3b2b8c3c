"""An environment at the keyboard."""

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

_TURN_FPS = 60


class _Sitting(Settings):
    seed: Seed | None
    speed: float = Field(ge=0.02, le=10)


def _actions(simulator: Simulator, pressed: Sequence[str], held: set[str]) -> Iterator[np.ndarray]:
    """A turn for each key that was pressed or, in real time, one step."""
    if simulator.levers:
        space: Any = simulator.action_space
        down = held.union(pressed)  # a tap between two frames counts too
        pulls = np.array([(high in down) - (low in down) for low, high in simulator.levers])
        yield (space.low + (space.high - space.low) * (pulls + 1) / 2)[None]
    for key in pressed:
        if key in simulator.keys:
            yield np.array([simulator.keys.index(key)])


def play(
    env: str = "Minecraft2D-v0",
    *,
    seed: int | None = None,
    speed: float = 0.5,
    wrap: Any = (),
    **changes: Any,
) -> list[float]:
    """Play in a window, until it is closed. Gives the return of each finished episode.

    Where time runs by itself, it starts at the first key, and runs at `speed` times the real rate.
    `changes` are task fields and options.
    """
    tables, returns = sort_settings(changes, settings_types(None, full_id(env))), []
    made = environment(env, tables["task"], wrap=listed_wrappers(wrap), **tables["options"])
    sitting = _Sitting(seed=seed, speed=speed)
    with closing(made.simulator()) as simulator:
        if not (keys := simulator.keys or tuple(map(" ".join, simulator.levers))):
            raise EvergymError(
                f"{made.id} has no keys to play with; try Minecraft2D-v0, BipedalWalker-v0, "
                "or SingleCartPole-v0 without --pushes"
            )
        if sitting.seed is not None:
            simulator.seed(0, sitting.seed)
        fps = simulator.fps * sitting.speed if simulator.levers else _TURN_FPS
        with closing(Window(fps, needs_display="playing needs one")) as window:
            names = *(simulator.action_names or range(len(keys))), "new episode", "quit"
            for key, name in zip([*keys, "return", "escape"], names, strict=True):
                print(f"{key:>10}  {name}")
            pressed = ["return"]
            while window.is_open:
                if "return" in pressed:
                    simulator.advance(np.array([RESET], np.uint8), None)
                    total, started, ended, picture = 0.0, False, False, simulator.draw(0)
                    pressed = pressed[len(pressed) - pressed[::-1].index("return") :]
                started |= bool(pressed)
                for action in _actions(simulator, pressed, window.held):
                    if ended or not started:
                        break
                    simulator.advance(np.array([STEP], np.uint8), action)
                    total, picture = total + simulator.rewards.item(), simulator.draw(0)
                    if ended := bool(simulator.terminated[0] or simulator.truncated[0]):
                        returns.append(total)
                        print(f"{'won' if simulator.success[0] else 'over'}: return {total:g}")
                hint = "Enter for a new episode" if ended else f"evergym: return {total:.0f}"
                pressed = window.show(picture, hint if started else "Press a key to start")
    return returns
