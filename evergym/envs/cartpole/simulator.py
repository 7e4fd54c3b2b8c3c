"""The cart-pole's simulator: it declares the spaces, and hands tasks to the compiled step."""

import functools
from typing import override

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.compiled.simulator import BLOCK, CompiledSimulator
from evergym.envs.cartpole.dynamics import FPS, MAX_FORCE, Cart, State, pole_constants, pole_length
from evergym.envs.cartpole.episode import step_lanes
from evergym.envs.cartpole.observation import BOUNDS, SCALE
from evergym.envs.cartpole.state import Block, TaskRecord
from evergym.envs.cartpole.task import GRUAU_STEPS, PoleTask


class CartPoleSimulator(CompiledSimulator):
    """Simulates a batch of carts, each with one pole or two.

    `CompiledSimulator` provides the arrays, seeding, threads, copies and checkpoints. A subclass
    gives it the spaces, a struct for the state, a compiled step, and `encode` for its tasks.

    Args:
        num_lanes: The number of carts.
        task: The first task of every lane. Its class decides the number of poles.
        max_steps: The step at which an episode is truncated, or None for no limit.
        num_threads: The most threads to step with.
        velocities: Whether the velocities are observed.
        pushes: The number of discrete actions, or None for a continuous force.
        reward: "survival" or "gruau".
    """

    fps = FPS
    preview_steps = GRUAU_STEPS

    state_struct = Block
    lanes_per_state = BLOCK
    grain = 2048  # a step is so cheap that a thread pays for itself only with this many lanes
    step_kernel = step_lanes

    def __init__(
        self,
        num_lanes: int,
        task: PoleTask,
        max_steps: int | None,
        num_threads: int,
        velocities: bool,
        pushes: int | None,
        reward: str,
    ) -> None:
        self._pushes = pushes
        self._uses_gruau_reward = reward == "gruau"

        # Positions and velocities alternate in the state, so a stride of 2 leaves the positions.
        self._stride = 1 if velocities else 2
        self._observed = slice(0, len(task.start), self._stride)
        self.observation_names = tuple(list(State._fields)[self._observed])
        self.observation_scale = SCALE[self._observed]
        self.hides_state = not velocities
        bounds = BOUNDS[self._observed].copy()
        self.observation_space = Box(-bounds, bounds)

        if pushes:
            self.action_space = Discrete(pushes)
        else:
            self.action_space = Box(-1, 1, (1,))
            self.action_names = ("push",)
            self.levers = (("left", "right"),)

        # This comes last, because it sizes its arrays from the spaces, and encodes the task.
        super().__init__(num_lanes, task, max_steps, num_threads)

    @override
    def encode(self, task: PoleTask) -> np.ndarray:
        return _encode_task(task, self._stride, self._pushes, self._uses_gruau_reward)

    @override
    def place(self, observations: np.ndarray) -> None:
        if self.hides_state:
            super().place(observations)  # raises an error that says why it cannot
        blocks, slots = np.divmod(np.arange(self.num_lanes), BLOCK)
        self.states["state"]["of"][blocks, self._observed, slots] = observations
        self.observations[...] = observations

    @override
    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.cartpole import drawing  # loads pygame

        # The poles come from the running episode, since the lane may have a new task waiting.
        block = self.states[lane // BLOCK]
        slot = lane % BLOCK
        state = State(*block["state"]["of"][:, slot])
        gains = block["poles"]["gain"]["of"][:, slot]
        poles = [
            drawing.PolePose(pole_length(gain), angle)
            for gain, angle in zip(gains, (state.angle_1, state.angle_2), strict=True)
            if gain > 0  # an absent pole has none
        ]
        steps = int(self.steps[lane])
        push = block["applied"]["of"][slot] / MAX_FORCE if steps else 0
        return drawing.draw(state.x, poles, push, steps / FPS, self.terminated[lane])


@functools.lru_cache(maxsize=4096)
def _encode_task(
    task: PoleTask, observation_stride: int, pushes: int | None, uses_gruau_reward: bool
) -> np.ndarray:
    """Return a task and the options as a `TaskRecord`. Training sets the same tasks many times."""
    record = np.zeros((), TaskRecord.dtype)  # an absent pole's constants and start stay zero

    for index, (mass, half_length) in enumerate(task.poles):
        record["poles"][index] = pole_constants(mass, half_length, task.hinge_friction)
    mass_of_poles = sum(mass for mass, _ in task.poles)
    record["cart"] = Cart(task.cart_mass + mass_of_poles, task.track_friction)
    record["start"][: len(task.start)] = task.start
    record["start_noise"] = task.start_noise
    record["sensor_noise"] = task.sensor_noise
    record["goal"] = task.goal

    record["state_size"] = len(task.start)
    record["observation_stride"] = observation_stride
    record["uses_gruau_reward"] = uses_gruau_reward
    if pushes:
        record["force_per_action"] = 2 * MAX_FORCE / (pushes - 1)
        record["force_at_zero"] = -MAX_FORCE
    else:
        record["force_per_action"] = MAX_FORCE
    return record
