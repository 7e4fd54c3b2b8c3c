"""An environment: a puck must come to rest in a goal at the centre of a table."""

from collections.abc import Sequence
from typing import ClassVar, Self, override

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

import evergym

TIME_STEP = 0.1  # seconds
TABLE_RADIUS = 1.5
START_DISTANCE = 0.6
RESTING_SPEED = 0.1
PROGRESS_REWARD = 10  # for each unit of distance gained
HOME_REWARD = 10

MAX_WIND = 0.9
MIN_GOAL = 0.01
MAX_GOAL = 0.3

PICTURE_PIXELS = 200
PUCK_RADIUS = 0.05
MIN_DRAWN_GOAL = 0.02
TABLE_COLOUR = 235, 235, 235
GOAL_COLOUR = 110, 190, 130
PUCK_COLOUR = 40, 40, 40


class PuckTask(evergym.Task):
    """One variant of the world: how strong the wind is, and how small the goal."""

    wind: float = Field(
        0, ge=0, le=MAX_WIND, description="the wind's push to the east, as a share of full thrust"
    )
    goal: float = Field(MAX_GOAL, ge=MIN_GOAL, le=MAX_GOAL, description="the radius of the goal")

    mutable: ClassVar = "wind", "goal"

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        return cls(wind=rng.uniform(0, MAX_WIND), goal=rng.uniform(MIN_GOAL, MAX_GOAL))

    @override
    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        mutated = {
            "wind": np.clip(self.wind + rng.normal(0, 0.1), 0, MAX_WIND),
            "goal": np.clip(self.goal * rng.uniform(0.6, 1.2), MIN_GOAL, MAX_GOAL),
        }
        return self.replace(**{name: mutated[name] for name in fields or self.mutable})

    @override
    def describe(self) -> dict[str, float]:
        """Return numbers that rise with difficulty, as a goal's radius does not."""
        return {"wind": self.wind, "precision": MAX_GOAL / self.goal}


class Puck(evergym.Simulator):
    """Simulates a batch of tables, one in each lane. An action is the thrust along x and y."""

    fps = 1 / TIME_STEP
    observation_names = "x", "y", "velocity_x", "velocity_y"
    levers = ("left", "right"), ("up", "down")  # for `evergym play`: two keys for each thrust

    def __init__(self, num_lanes: int, task: PuckTask, max_steps: int | None, num_threads: int):
        super().__init__(num_lanes, task)
        self.observation_space = Box(-5, 5, (4,))
        self.action_space = Box(-1, 1, (2,))
        self.observations = np.zeros((num_lanes, 4), np.float32)
        self.max_steps = max_steps or np.inf
        self.steps = np.zeros(num_lanes)
        self.winds = np.zeros(num_lanes)
        self.goals = np.zeros(num_lanes)
        self.rngs = np.random.default_rng().spawn(num_lanes)

    @override
    def seed(self, lane: int, seed: int) -> None:
        self.rngs[lane] = np.random.default_rng(seed)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in np.flatnonzero(orders == evergym.RESET):
            self._reset(lane)
        stepping_lanes = np.flatnonzero(orders == evergym.STEP)
        if stepping_lanes.size:
            self._step(stepping_lanes, actions[stepping_lanes])

    def _reset(self, lane: int) -> None:
        # The task is read only here, so that a new one waits for the next episode.
        task = self.tasks[lane]
        self.winds[lane] = task.wind
        self.goals[lane] = task.goal

        angle = self.rngs[lane].uniform(0, 2 * np.pi)
        x, y = START_DISTANCE * np.cos(angle), START_DISTANCE * np.sin(angle)
        self.observations[lane] = x, y, 0, 0
        self.steps[lane] = 0
        self.rewards[lane] = 0
        self.terminated[lane] = self.truncated[lane] = self.success[lane] = False

    def _step(self, lanes: np.ndarray, thrusts: np.ndarray) -> None:
        position, velocity = np.hsplit(self.observations[lanes], 2)
        previous_distance = np.hypot(*position.T)
        wind = self.winds[lanes, None] * (1, 0)
        velocity += TIME_STEP * (thrusts.clip(-1, 1) + wind)
        position += TIME_STEP * velocity

        distance = np.hypot(*position.T)
        speed = np.hypot(*velocity.T)
        is_home = (distance < self.goals[lanes]) & (speed < RESTING_SPEED)
        progress = previous_distance - distance
        self.observations[lanes] = np.hstack([position, velocity])
        self.rewards[lanes] = PROGRESS_REWARD * progress + HOME_REWARD * is_home
        self.steps[lanes] += 1
        self.success[lanes] = is_home
        self.terminated[lanes] = is_home | (distance > TABLE_RADIUS)
        self.truncated[lanes] = self.steps[lanes] >= self.max_steps

    @override
    def draw(self, lane: int) -> np.ndarray:
        coordinates = np.linspace(-TABLE_RADIUS, TABLE_RADIUS, PICTURE_PIXELS)
        x, y = np.meshgrid(coordinates, coordinates)
        puck_x, puck_y = self.observations[lane, :2]
        picture = np.full((PICTURE_PIXELS, PICTURE_PIXELS, 3), TABLE_COLOUR, np.uint8)
        picture[np.hypot(x, y) < max(self.goals[lane], MIN_DRAWN_GOAL)] = GOAL_COLOUR
        picture[np.hypot(x - puck_x, y - puck_y) < PUCK_RADIUS] = PUCK_COLOUR
        return picture
