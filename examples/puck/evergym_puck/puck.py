"""An environment: a puck must come to rest in a goal at the centre of a table."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

import evergym

SECONDS, SLOW, PIXELS = 0.1, 0.1, 200


class PuckTask(evergym.Task):
    wind: float = Field(0, ge=0, le=0.9, description="towards the east, as a share of full thrust")
    goal: float = Field(0.3, ge=0.01, le=0.3, description="its radius")

    mutable: ClassVar = "wind", "goal"

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        return cls(wind=rng.uniform(0, 0.9), goal=rng.uniform(0.01, 0.3))

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        moved = {
            "wind": np.clip(self.wind + rng.normal(0, 0.1), 0, 0.9),
            "goal": np.clip(self.goal * rng.uniform(0.6, 1.2), 0.01, 0.3),
        }
        return self.replace(**{name: moved[name] for name in fields or self.mutable})

    def describe(self) -> dict[str, float]:
        """The larger, the harder."""
        return {"wind": self.wind, "precision": 0.3 / self.goal}


class Puck(evergym.Simulator):
    fps = 1 / SECONDS
    observation_names = "x", "y", "velocity_x", "velocity_y"
    levers = ("left", "right"), ("up", "down")

    def __init__(self, num_lanes: int, task: PuckTask, max_steps: int | None, num_threads: int):
        super().__init__(num_lanes, task)
        self.observation_space, self.action_space = Box(-5, 5, (4,)), Box(-1, 1, (2,))
        self.observations = np.zeros((num_lanes, 4), np.float32)
        self.max_steps = max_steps or np.inf
        self.steps, self.winds, self.goals = np.zeros((3, num_lanes))
        self.rngs = np.random.default_rng().spawn(num_lanes)

    def seed(self, lane: int, seed: int) -> None:
        self.rngs[lane] = np.random.default_rng(seed)

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in np.flatnonzero(orders == evergym.RESET):
            task, bearing = self.tasks[lane], self.rngs[lane].uniform(0, 2 * np.pi)
            self.winds[lane], self.goals[lane] = task.wind, task.goal  # a new task waits till now
            self.observations[lane] = 0.6 * np.cos(bearing), 0.6 * np.sin(bearing), 0, 0
            self.steps[lane] = self.rewards[lane] = 0
            self.terminated[lane] = self.truncated[lane] = self.success[lane] = False
        if (lanes := np.flatnonzero(orders == evergym.STEP)).size:
            place, velocity = np.hsplit(self.observations[lanes], 2)
            before = np.hypot(*place.T)
            velocity += SECONDS * (actions[lanes].clip(-1, 1) + self.winds[lanes, None] * (1, 0))
            place += SECONDS * velocity
            distance = np.hypot(*place.T)
            home = (distance < self.goals[lanes]) & (np.hypot(*velocity.T) < SLOW)
            self.observations[lanes] = np.hstack([place, velocity])
            self.rewards[lanes] = 10 * (before - distance) + 10 * home
            self.steps[lanes] += 1
            self.success[lanes], self.terminated[lanes] = home, home | (distance > 1.5)
            self.truncated[lanes] = self.steps[lanes] >= self.max_steps

    def draw(self, lane: int) -> np.ndarray:
        y, x = np.mgrid[-1.5 : 1.5 : PIXELS * 1j, -1.5 : 1.5 : PIXELS * 1j]
        picture = np.full((PIXELS, PIXELS, 3), 235, np.uint8)
        picture[np.hypot(x, y) < max(self.goals[lane], 0.02)] = 110, 190, 130
        picture[np.hypot(x - self.observations[lane, 0], y - self.observations[lane, 1]) < 0.05] = (
            40
        )
        return picture
