"""Minecraft2D as a simulator."""

import functools
from statistics import NormalDist
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import CompiledSimulator, Lanes
from evergym.compiled.structs import Packed, data_pointer, view
from evergym.core.errors import EvergymError
from evergym.core.simulator import HOLD, Simulator
from evergym.envs.minecraft2d.episode import is_legal, look_ahead, step_lane
from evergym.envs.minecraft2d.state import Rules, World
from evergym.envs.minecraft2d.task import MinecraftTask
from evergym.envs.minecraft2d.terrain import generate
from evergym.envs.minecraft2d.tiles import ACTIONS, ITEMS, MOVES, NUM_ACTIONS, TILES, TOP_LEVEL

_TRIAL_WORLDS, _TRIAL_TRIES = 3, 300


@kernel
def _step(address: int, start: int, stop: int) -> None:
    lanes = view(Lanes, address)
    worlds, width = view(World, lanes.states), view(Rules, lanes.task_records).window
    for lane in range(start, stop):
        look_ahead(worlds, lane, stop, width)
        if lanes.orders[lane] != HOLD:
            step_lane(lanes, lane)


@kernel
def _fill_masks(address: int, masks: np.ndarray) -> None:
    for lane in range(len(masks)):
        for action in range(NUM_ACTIONS):
            masks[lane, action] = is_legal(view(World, address)[lane], action)


@kernel
def _gives_worlds(world: int, rules: int, stream: np.ndarray) -> bool:
    found = True
    for _ in range(_TRIAL_WORLDS):
        found &= generate(
            view(World, world), view(Rules, rules), data_pointer(stream), _TRIAL_TRIES
        )
    return found


def _threshold(usual: float, spread: float, amount: float) -> float:
    """The level that a field passes `amount` times as often as it passes `usual`."""
    field = NormalDist(0, spread)
    share = amount * (1 - field.cdf(usual))
    return round(field.inv_cdf(1 - min(share, 0.99)), 6) if share > 1e-9 else 1e9


@functools.lru_cache(4096)
def _encode(task: MinecraftTask, view: int, rewarded: int) -> np.ndarray:
    fields = {
        "size": task.size,
        "clock": task.clock or 2 * task.size,
        "wild": task.terrain == "wild",
        "log_chance": 0.2 * task.logs,
        "cobblestone_chance": 0.15 * task.cobblestone,
        "iron_chance": 0.25 * task.iron,
        "water_above": _threshold(0.2, 0.32, task.water) + 0.1,
        "lava_above": _threshold(0.35, 0.32, task.lava),
        "fixed": task.layout_seed is not None,
        "layout_seed": task.layout_seed or 0,
        "window": view,
        "rewarded": rewarded,
    }
    rules = np.array(tuple(fields[name] for name in Rules.hints), Rules.dtype)
    scratch = Packed(World)
    if not _gives_worlds(scratch.address, rules.ctypes.data, np.zeros(1, np.uint64)):
        raise EvergymError(
            f"the task {task.model_dump(exclude_defaults=True)} gave no solvable world in "
            f"{_TRIAL_TRIES} tries; raise its clock, size or resources, or lower its water or lava"
        )
    return rules


class MinecraftSimulator(CompiledSimulator):
    fps = 10
    level_names = ITEMS
    action_names = ACTIONS
    keys = *MOVES, *"1234567"
    state_struct = World
    grain = 64
    step_kernel = _step

    def __init__(
        self,
        num_lanes: int,
        task: MinecraftTask,
        max_steps: int | None,
        num_threads: int,
        view: int,
        rewarded: int,
    ) -> None:
        self.view, self._rewarded = view, rewarded
        offsets = range(-(view // 2), view // 2 + 1)
        self.observation_names = (
            *(f"{tile}_{y:+}_{x:+}" for tile in TILES[1:] for y in offsets for x in offsets),
            *(f"level_{level}" for level in range(TOP_LEVEL + 1)),
            "clock",
        )
        self.observation_space = Box(0, 1, (len(self.observation_names),))
        self.action_space = Discrete(NUM_ACTIONS)
        super().__init__(num_lanes, task, max_steps, num_threads)

    def encode(self, task: MinecraftTask) -> np.ndarray:
        return _encode(task, self.view, self._rewarded)

    def action_masks(self) -> np.ndarray:
        """For each lane, which actions would do something."""
        masks = np.empty((self.num_lanes, NUM_ACTIONS), bool)
        _fill_masks(self.states.ctypes.data, masks)
        return masks

    def world(self, lane: int) -> tuple[np.ndarray, tuple[int, int]]:
        """A copy of a lane's tiles, as indices into `TILES`, and the player's row and column."""
        state = self.states[lane]
        stride = int(state["size"]) + 2
        row, column = divmod(int(state["place"]), stride)
        tiles = state["tiles"][: stride**2].reshape(stride, stride)[1:-1, 1:-1]
        return tiles.copy(), (row - 1, column - 1)

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.minecraft2d.drawing import draw

        state = self.states[lane]
        clock = int(state["time_left"]), int(state["clock"])
        return draw(*self.world(lane), self.view, int(state["level"]), *clock)


def make_simulator(
    observation: str, reward_every: int, reward_levels: Any, **arguments: Any
) -> Simulator:
    if reward_levels is None:
        reward_levels = range(reward_every, TOP_LEVEL + 1, reward_every) if reward_every else ()
    simulator = MinecraftSimulator(rewarded=sum({1 << n for n in reward_levels}), **arguments)
    if observation == "symbolic":
        return simulator
    from evergym.envs.minecraft2d.pixels import Pixels

    return Pixels(simulator)
