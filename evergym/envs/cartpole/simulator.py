"""The cart-pole as a simulator."""

import functools

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import BLOCK, CompiledSimulator, Lanes
from evergym.compiled.structs import view
from evergym.envs.cartpole.dynamics import FPS, MAX_FORCE, Cart, Pole, State, pole_constants
from evergym.envs.cartpole.episode import BOUNDS, ENTRIES, Block, Rules, step_block
from evergym.envs.cartpole.task import GRUAU_STEPS, PoleTask

# What the benchmark's networks divide their inputs by.
_SCALE: tuple[float, ...] = 4.8, 2, 0.52, 2, 0.52, 2


@kernel
def _step(address: int, start: int, stop: int) -> None:
    for block in range(start, stop, BLOCK):
        step_block(view(Lanes, address), block, min(BLOCK, stop - block))


@functools.lru_cache(4096)
def _encode(task: PoleTask, stride: int, pushes: int | None, gruau: bool) -> np.ndarray:
    poles = [pole_constants(*pole, task.hinge_friction) for pole in task.poles]
    fields = {
        "cart": Cart(task.cart_mass + sum(mass for mass, _ in task.poles), task.track_friction),
        "poles": [*poles, Pole(0, 0, 0, 0)][:2],
        "start": (*task.start, 0, 0)[:ENTRIES],
        **{name: getattr(task, name) for name in ("start_noise", "sensor_noise", "goal")},
        "entries": len(task.start),
        "stride": stride,
        "force_per_action": 2 * MAX_FORCE / (pushes - 1) if pushes else MAX_FORCE,
        "force_at_zero": -MAX_FORCE if pushes else 0,
        "gruau": gruau,
    }
    return np.array(tuple(fields[name] for name in Rules.hints), Rules.dtype)


class CartPoleSimulator(CompiledSimulator):
    fps = FPS
    preview_steps = GRUAU_STEPS
    state_struct = Block
    lanes_per_state = BLOCK
    grain = 2048
    step_kernel = _step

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
        self._seen: slice = slice(0, len(task.start), 1 if velocities else 2)
        self._options = self._seen.step, pushes, reward == "gruau"
        self.observation_names = tuple(list(State._fields)[self._seen])
        self.observation_scale = _SCALE[self._seen]
        self.hides_state = not velocities
        self.observation_space = Box(-BOUNDS[self._seen], BOUNDS[self._seen].copy())
        self.action_space = Discrete(pushes) if pushes else Box(-1, 1, (1,))
        if not pushes:
            self.action_names, self.levers = ("push",), (("left", "right"),)
        super().__init__(num_lanes, task, max_steps, num_threads)

    def encode(self, task: PoleTask) -> np.ndarray:
        return _encode(task, *self._options)

    def place(self, observations: np.ndarray) -> None:
        if self.hides_state:
            super().place(observations)
        blocks, places = np.divmod(np.arange(self.num_lanes), BLOCK)
        self.states["state"]["of"][blocks, self._seen, places] = observations
        self.observations[...] = observations

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.cartpole.drawing import draw

        # From the running episode's own numbers: the lane may have a new task waiting.
        block, k = self.states[lane // BLOCK], lane % BLOCK
        state, gains = block["state"]["of"][:, k], block["poles"]["gain"]["of"][:, k]
        poles = [
            (1.5 / gain, angle) for gain, angle in zip(gains, state[2::2], strict=True) if gain
        ]
        steps = int(self.steps[lane])
        force = block["applied"]["of"][k] / MAX_FORCE if steps else 0
        return draw(state[0], poles, force, steps / FPS, self.terminated[lane])
