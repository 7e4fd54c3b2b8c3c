"""What the simulators of the walker's two engines share."""

from typing import override

import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.simulator import CompiledSimulator
from evergym.envs.walker import terrain
from evergym.envs.walker.body import FPS, NUM_JOINTS
from evergym.envs.walker.lidar import NUM_RAYS
from evergym.envs.walker.observation import OBSERVATION_NAMES, make_observation_space
from evergym.envs.walker.state import Walker
from evergym.envs.walker.task import WalkerTask


class WalkerSimulator(CompiledSimulator):
    """Holds the walkers' spaces, states and tasks, and draws them. A subclass adds the physics."""

    fps = FPS
    observation_names = OBSERVATION_NAMES
    action_names = "hip_1", "knee_1", "hip_2", "knee_2"
    levers = ("q", "w"), ("a", "s"), ("o", "p"), ("k", "l")
    state_struct = Walker

    def __init__(
        self, num_lanes: int, task: WalkerTask, max_steps: int | None, num_threads: int
    ) -> None:
        self.observation_space = make_observation_space()
        self.action_space = Box(-1, 1, (NUM_JOINTS,))
        super().__init__(num_lanes, task, max_steps, num_threads)

    @override
    def encode(self, task: WalkerTask) -> np.ndarray:
        return terrain.encode(task)

    @override
    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.walker.drawing import draw  # loads pygame

        return draw(self.states[lane], lidar=self.observations[lane, -NUM_RAYS:])
