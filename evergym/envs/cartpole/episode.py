"""The rules of an episode: start, force, observation, reward and end, for blocks of lanes."""

from typing import Annotated

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ZERO, normal, random_bits
from evergym.compiled.simd import bits, clamp, f32, fma, load, store, where
from evergym.compiled.simulator import BLOCK, Lanes, count_step
from evergym.compiled.structs import Bits64, Byte, Long, Struct, offset_by, set_bits, view
from evergym.core.simulator import RESET, STEP
from evergym.envs.cartpole.dynamics import (
    ANGLE_LIMIT,
    MAX_FORCE,
    TRACK_LIMIT,
    Cart,
    Pole,
    State,
    advance,
)
from evergym.envs.cartpole.task import GRUAU_STEPS

ENTRIES = len(State._fields)
BOUNDS = f32([4.8, 100, np.pi, 1000, np.pi, 1000])  # where each observed entry is clipped
_GRUAU_WINDOW = 100
_LEAST_JIGGLE = 1e-9  # a cart that starts at rest and upright never moves


class Rules(Struct):
    """A task and the options, as a reset reads them."""

    cart: Cart
    poles: Annotated[list[Pole], 2]
    start: Annotated[list[float], ENTRIES]
    start_noise: float
    sensor_noise: float
    goal: Long
    entries: int  # of the state: 4 or 6
    stride: int  # 1 to observe them all, 2 to skip the velocities
    force_per_action: float
    force_at_zero: float
    gruau: int


class Column(Struct):
    """One number for each lane of a block."""

    of: Annotated[list[float], BLOCK]


class PoleColumns(Struct):
    mass: Column
    moment: Column
    drag: Column
    gain: Column


class Block(Struct):
    state: Annotated[list[Column], ENTRIES]
    cart_mass: Column
    friction: Column
    poles: Annotated[list[PoleColumns], 2]
    shown: Annotated[list[Column], ENTRIES]  # the state, with noise and clipped
    action: Column
    applied: Column  # the last force, for the picture
    stepping: Column
    sensor_noise: Column
    goal: Annotated[list[Long], BLOCK]
    jiggles: Annotated[list[Column], _GRUAU_WINDOW]  # a ring of the terms of Gruau's sum


@inline
def _wide(column: Column) -> float:
    return load(column.of, 0, BLOCK)


@inline
def _pole(columns: PoleColumns) -> Pole:
    return Pole(
        _wide(columns.mass), _wide(columns.moment), _wide(columns.drag), _wide(columns.gain)
    )


@inline
def _move(block: Block, options: Rules) -> int:
    """Apply the forces. Returns a bit for each lane that is past a limit."""
    s = block.state
    before = State(_wide(s[0]), _wide(s[1]), _wide(s[2]), _wide(s[3]), _wide(s[4]), _wide(s[5]))
    cart = Cart(_wide(block.cart_mass), _wide(block.friction))
    force = fma(_wide(block.action), options.force_per_action, options.force_at_zero)
    force = clamp(force, -MAX_FORCE, MAX_FORCE)
    after = advance(before, force, cart, _pole(block.poles[0]), _pole(block.poles[1]))
    stepping = _wide(block.stepping) > ZERO
    after = where(stepping, after, before)
    store(block.applied.of, 0, where(stepping, force, _wide(block.applied)))
    for entry in range(ENTRIES):
        store(s[entry].of, 0, after[entry])
    upright = (abs(after.angle_1) <= ANGLE_LIMIT) & (abs(after.angle_2) <= ANGLE_LIMIT)
    return ~bits(upright & (abs(after.x) <= TRACK_LIMIT))


@inline
def _start(lanes: Lanes, lane: int, block: Block, k: int) -> None:
    rules = view(Rules, lanes.task_records)[lane]
    block.cart_mass.of[k], block.friction.of[k] = rules.cart
    for index in range(2):
        to = block.poles[index]
        to.mass.of[k], to.moment.of[k], to.drag.of[k], to.gain.of[k] = rules.poles[index]
    block.sensor_noise.of[k], block.goal[k] = rules.sensor_noise, rules.goal
    for entry in range(ENTRIES):
        block.state[entry].of[k] = rules.start[entry]
    noise = random_bits(lanes.streams, lane)
    if rules.start_noise:
        for entry in range(rules.entries):
            block.state[entry].of[k] += rules.start_noise * normal(noise, entry)


@routine
def _gruau_reward(block: Block, k: int, step: int, failed: bool) -> float:
    """0.1 t/1000 is paid step by step, and 0.9 × 0.75/J at the fall or at the 1,000th action."""
    if step > GRUAU_STEPS:
        return 0.0
    reward, survived, s = 0.0, step - failed, block.state
    if not failed:
        jiggle = abs(s[0].of[k]) + abs(s[1].of[k]) + abs(s[2].of[k]) + abs(s[3].of[k])
        block.jiggles[step % _GRUAU_WINDOW].of[k] = jiggle
        reward = 0.1 / GRUAU_STEPS
    if (failed or step == GRUAU_STEPS) and survived > _GRUAU_WINDOW:
        total = 0.0
        for index in range(_GRUAU_WINDOW):
            total += block.jiggles[index].of[k]
        reward += 0.9 * 0.75 / max(total, _LEAST_JIGGLE)
    return reward


@inline
def _observe(block: Block, k: int, seen: list[float], size: int, stride: int) -> None:
    for index in range(size):
        seen[index] = block.shown[index * stride].of[k]


@inline
def _add_noise(block: Block, k: int, noise: Bits64) -> None:
    for entry in range(ENTRIES):
        value = block.state[entry].of[k] + block.sensor_noise.of[k] * normal(noise, entry)
        block.shown[entry].of[k] = clamp(value, -BOUNDS[entry], BOUNDS[entry])


@inline
def _lanes_with(order: int, orders: list[Byte], count: int) -> int:
    """A bit for each lane that has this order."""
    found = 0
    for k in range(count):
        found |= int(orders[k] == order) << k
    return found


@inline
def step_block(lanes: Lanes, start: int, count: int) -> None:
    # Every record has the same options.
    block, options = view(Block, lanes.states)[start // BLOCK], view(Rules, lanes.task_records)
    orders, actions = (
        offset_by(lanes.orders, start),
        offset_by(view(np.float32, lanes.actions), start),
    )
    stepping, starting = _lanes_with(STEP, orders, count), _lanes_with(RESET, orders, count)
    if not stepping | starting:
        return
    for k in range(count):
        block.action.of[k], block.stepping.of[k] = actions[k], orders[k] == STEP
    failed = _move(block, options) & stepping if stepping else 0
    for k in set_bits(starting):
        _start(lanes, start + k, block, k)
    for entry in range(ENTRIES):
        shown = clamp(_wide(block.state[entry]), -BOUNDS[entry], BOUNDS[entry])
        store(block.shown[entry].of, 0, shown)
    active = stepping | starting
    for k in set_bits(bits(_wide(block.sensor_noise) > ZERO) & active):
        _add_noise(block, k, random_bits(lanes.streams, start + k))

    stride, size = options.stride, options.entries // options.stride
    for k in set_bits(active):
        lane, fell, survived = start + k, failed >> k & 1, (stepping & ~failed) >> k & 1
        count_step(lanes, lane)
        lanes.rewards[lane], lanes.terminated[lane] = survived, fell
        lanes.success[lane] = lanes.steps[lane] - fell >= block.goal[k]
        _observe(
            block, k, offset_by(view(np.float32, lanes.observations), lane * size), size, stride
        )
    if options.gruau:
        for k in set_bits(stepping):
            step = lanes.steps[start + k]
            lanes.rewards[start + k] = _gruau_reward(block, k, step, failed >> k & 1)
