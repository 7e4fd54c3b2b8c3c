"""An environment at the keyboard."""

from contextlib import closing
from typing import Any

import numpy as np

from evergym.analysis.evaluation import Episodes
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, STEP
from evergym.registry.environments import environment, full_id
from evergym.runs.config import models, sort_settings
from evergym.wrappers.window import Window

_FPS = 60


def play(
    env: str = "Minecraft2D-v0", *, seed: int | None = None, wrap: Any = (), **changes: Any
) -> list[float]:
    """Play turn by turn in a window, until it is closed. Gives the return of each finished episode.

    `changes` are task fields and options.
    """
    tables, returns = sort_settings(changes, models(None, full_id(env))), []
    made = environment(env, tables["task"], wrap=wrap, **tables["options"])
    with closing(made.simulator()) as simulator:
        if not simulator.keys:
            raise EvergymError(f"{made.id} has no keys to play with; try Minecraft2D-v0")
        if seed is not None:
            simulator.seed(0, Episodes(episodes=1, seed=seed).seed)
        with closing(Window(_FPS, needs_display="playing needs one")) as window:
            named = zip(simulator.keys, simulator.action_names, strict=True)
            print(
                *(f"{key:>7}  {name}" for key, name in named),
                " return  new episode",
                " escape  quit",
                sep="\n",
            )
            simulator.advance(np.array([RESET], np.uint8), None)
            total, ended, picture = 0.0, False, simulator.draw(0)
            while window.is_open:
                for key in window.show(picture, "Enter for a new episode" if ended else "evergym"):
                    if key == "return":
                        simulator.advance(np.array([RESET], np.uint8), None)
                        total, ended = 0.0, False
                    elif key in simulator.keys and not ended:
                        simulator.advance(
                            np.array([STEP], np.uint8), np.array([simulator.keys.index(key)])
                        )
                        total += simulator.rewards.item()
                        if ended := bool(simulator.terminated[0] or simulator.truncated[0]):
                            returns.append(total)
                            print(f"{'won' if simulator.success[0] else 'over'}: return {total:g}")
                    picture = simulator.draw(0)
    return returns
