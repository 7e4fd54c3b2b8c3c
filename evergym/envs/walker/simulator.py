"""The walker as a simulator."""

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import CHUNK, CompiledSimulator, Lanes
from evergym.compiled.structs import view
from evergym.core.errors import missing_extra_error
from evergym.envs.walker import terrain
from evergym.envs.walker.body import FPS, JOINTS
from evergym.envs.walker.episode import MAX_ANGLE, MAX_SPEED
from evergym.envs.walker.fast.step import step_chunk
from evergym.envs.walker.lidar import RAYS
from evergym.envs.walker.state import Walker
from evergym.envs.walker.task import WalkerTask

# Each entry's name, with the bounds that Gymnasium gives it. docs/walker.md has the units.
_ANGLE, _SPEED = (-MAX_ANGLE, MAX_ANGLE), (-MAX_SPEED, MAX_SPEED)
_LEG = {"hip_angle": _ANGLE, "hip_speed": _SPEED, "knee_angle": _ANGLE, "knee_speed": _SPEED}
_ENTRIES = {
    "hull_angle": _ANGLE,
    **dict.fromkeys(["hull_angular_velocity", "velocity_x", "velocity_y"], _SPEED),
    **{f"{k}_{leg}": v for leg in (1, 2) for k, v in {**_LEG, "foot_contact": (0, 5)}.items()},
    **{f"lidar_{ray}": (-1, 1) for ray in range(RAYS)},
}


@kernel
def _step(address: int, start: int, stop: int) -> None:
    for chunk in range(start, stop, CHUNK):
        step_chunk(view(Lanes, address), chunk, min(chunk + CHUNK, stop))


class WalkerSimulator(CompiledSimulator):
    """On the fast engine."""

    fps = FPS
    observation_names = tuple(_ENTRIES)
    action_names = "hip_1", "knee_1", "hip_2", "knee_2"
    levers = ("q", "w"), ("a", "s"), ("o", "p"), ("k", "l")
    state_struct = Walker
    step_kernel = _step

    def __init__(
        self, num_lanes: int, task: WalkerTask, max_steps: int | None, num_threads: int
    ) -> None:
        self.observation_space = Box(*np.array(list(_ENTRIES.values()), np.float32).T.copy())
        self.action_space = Box(-1, 1, (JOINTS,))
        super().__init__(num_lanes, task, max_steps, num_threads)

    def encode(self, task: WalkerTask) -> np.ndarray:
        return terrain.encode(task)

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.walker.drawing import draw

        return draw(self.states[lane], self.observations[lane, -RAYS:])


def make_simulator(
    num_lanes: int, task: WalkerTask, max_steps: int | None, num_threads: int, engine: str
) -> WalkerSimulator:
    if engine == "fast":
        return WalkerSimulator(num_lanes, task, max_steps, num_threads)
    try:
        from evergym.envs.walker.box2d import Box2DSimulator
    except ImportError:
        raise missing_extra_error("the Box2D engine", "box2d") from None
    return Box2DSimulator(num_lanes, task, max_steps, num_threads)
