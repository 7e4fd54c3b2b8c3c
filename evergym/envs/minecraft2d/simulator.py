"""Minecraft2D's simulator: it declares the spaces, and hands tasks to the compiled step."""

import functools
from collections.abc import Iterable
from statistics import NormalDist
from typing import override

import numpy as np
from gymnasium.spaces import Box, Discrete

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import CompiledSimulator
from evergym.compiled.structs import Packed, data_pointer, view
from evergym.core.errors import EvergymError
from evergym.envs.minecraft2d import noise
from evergym.envs.minecraft2d.dynamics import is_legal
from evergym.envs.minecraft2d.episode import step_lanes
from evergym.envs.minecraft2d.observation import observation_names
from evergym.envs.minecraft2d.state import TaskRecord, World
from evergym.envs.minecraft2d.task import MinecraftTask
from evergym.envs.minecraft2d.terrain import WETNESS_BIAS, generate_world
from evergym.envs.minecraft2d.tiles import ACTIONS, ITEMS, MOVES, NUM_ACTIONS

# A task is accepted once it has given this many solvable worlds, each within this many tries.
_TRIAL_WORLDS = 3
_TRIAL_TRIES = 300

# At a density of 1: the chance of a resource on a cell that can hold it, and the values of the
# noise above which water and lava lie.
_LOG_CHANCE = 0.2
_COBBLESTONE_CHANCE = 0.15
_IRON_CHANCE = 0.25
_WATER_THRESHOLD = 0.2
_LAVA_THRESHOLD = 0.35

_MIN_COVERAGE = 1e-9
_MAX_COVERAGE = 0.99
_UNREACHABLE_THRESHOLD = 1e9


class MinecraftSimulator(CompiledSimulator):
    """Simulates a batch of worlds, with symbolic observations.

    Args:
        num_lanes: The number of worlds.
        task: The first task of every lane.
        max_steps: The step at which an episode is truncated, or None for no limit.
        num_threads: The most threads to step with.
        view: The number of cells across the window that the player sees.
        reward_levels: The levels whose gain is rewarded.
    """

    fps = 10
    level_names = ITEMS
    action_names = ACTIONS
    keys = (*MOVES, "1", "2", "3", "4", "5", "6", "7")

    state_struct = World
    grain = 64
    step_kernel = step_lanes

    def __init__(
        self,
        num_lanes: int,
        task: MinecraftTask,
        max_steps: int | None,
        num_threads: int,
        view: int,
        reward_levels: Iterable[int],
    ) -> None:
        self.view = view
        self._rewarded_levels = sum(1 << level for level in set(reward_levels))
        names = observation_names(view)
        self.observation_names = names
        self.observation_space = Box(0, 1, (len(names),))
        self.action_space = Discrete(NUM_ACTIONS)
        super().__init__(num_lanes, task, max_steps, num_threads)

    @override
    def encode(self, task: MinecraftTask) -> np.ndarray:
        return _encode_task(task, self.view, self._rewarded_levels)

    def action_masks(self) -> np.ndarray:
        """Return which actions would do something, with a row for each lane."""
        masks = np.empty((self.num_lanes, NUM_ACTIONS), bool)
        _write_action_masks(self.states.ctypes.data, masks)
        return masks

    def world(self, lane: int) -> tuple[np.ndarray, tuple[int, int]]:
        """Return a copy of a lane's tiles, as indices into `TILES`, and the player's (y, x)."""
        world = self.states[lane]
        stride = int(world["size"]) + 2
        bordered_tiles = world["tiles"][: stride**2].reshape(stride, stride)
        y, x = divmod(int(world["place"]), stride)
        return bordered_tiles[1:-1, 1:-1].copy(), (y - 1, x - 1)

    @override
    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.minecraft2d import drawing  # loads pygame

        tiles, position = self.world(lane)
        world = self.states[lane]
        return drawing.draw(
            tiles,
            position,
            self.view,
            level=int(world["level"]),
            time_left=int(world["time_left"]),
            clock=int(world["clock"]),
        )


@kernel
def _write_action_masks(worlds_address: int, masks: np.ndarray) -> None:
    worlds = view(World, worlds_address)
    for lane in range(len(masks)):
        for action in range(NUM_ACTIONS):
            masks[lane, action] = is_legal(worlds[lane], action)


@functools.lru_cache(maxsize=4096)
def _encode_task(task: MinecraftTask, window_width: int, rewarded_levels: int) -> np.ndarray:
    """Return a task and the options as a `TaskRecord`, or refuse a task that cannot be solved."""
    record = np.zeros((), TaskRecord.dtype)
    record["size"] = task.size
    record["clock"] = task.clock or 2 * task.size
    record["is_wild"] = task.terrain == "wild"
    record["log_chance"] = _LOG_CHANCE * task.logs
    record["cobblestone_chance"] = _COBBLESTONE_CHANCE * task.cobblestone
    record["iron_chance"] = _IRON_CHANCE * task.iron
    record["water_threshold"] = _noise_threshold(_WATER_THRESHOLD, task.water) + WETNESS_BIAS
    record["lava_threshold"] = _noise_threshold(_LAVA_THRESHOLD, task.lava)
    record["has_fixed_layout"] = task.layout_seed is not None
    record["layout_seed"] = task.layout_seed or 0
    record["window_width"] = window_width
    record["rewarded_levels"] = rewarded_levels

    scratch_world = Packed(World)
    stream = np.zeros(1, np.uint64)
    if not _gives_solvable_worlds(scratch_world.address, record.ctypes.data, stream):
        raise EvergymError(
            f"the task {task.model_dump(exclude_defaults=True)} gave no solvable world in "
            f"{_TRIAL_TRIES} tries; raise its clock, size or resources, or lower its water or lava"
        )
    return record


def _noise_threshold(usual_threshold: float, density: float) -> float:
    """Return the value that noise exceeds `density` times as often as the usual threshold."""
    distribution = NormalDist(0, noise.STANDARD_DEVIATION)
    coverage = density * (1 - distribution.cdf(usual_threshold))
    if coverage <= _MIN_COVERAGE:
        return _UNREACHABLE_THRESHOLD
    return round(distribution.inv_cdf(1 - min(coverage, _MAX_COVERAGE)), 6)


@kernel
def _gives_solvable_worlds(world_address: int, task_address: int, stream: np.ndarray) -> bool:
    world = view(World, world_address)
    task = view(TaskRecord, task_address)
    all_solvable = True
    for _ in range(_TRIAL_WORLDS):
        all_solvable &= generate_world(world, task, data_pointer(stream), _TRIAL_TRIES)
    return all_solvable
