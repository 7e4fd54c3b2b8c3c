"""One step of many walkers: find contacts, solve in blocks, then handle impacts."""

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import ZERO, dot
from evergym.compiled.simd import Vec2, f32, load
from evergym.compiled.simulator import BLOCK, CHUNK, Lanes
from evergym.compiled.structs import data_pointer, integers, offset_by, view
from evergym.core.simulator import HOLD, RESET
from evergym.envs.walker.body import JOINTS, PARTS
from evergym.envs.walker.episode import after_physics, before_physics
from evergym.envs.walker.fast import broadphase, impacts, lookahead, manifold
from evergym.envs.walker.fast.dynamics import DT
from evergym.envs.walker.fast.solver import solve
from evergym.envs.walker.state import Frame, JointImpulse, Velocity, Walker

_FEW = 8  # a narrow block, which fits one register and takes no longer than a lone walker
_CACHED = 512  # a batch that has no more lanes stays in the cache
_ZEROS = np.zeros(BLOCK, np.float32)
_STILL_SPEED, _STILL_SPIN, _TIME_TO_SLEEP = f32([0.01, np.radians(2), 0.5])


@inline
def _enter(walker: Walker) -> None:
    walker.still_for = ZERO
    for index in range(PARTS):
        broadphase.enter(walker.parts[index], index, walker.course)
    for index in range(JOINTS):
        walker.joints[index].impulse = JointImpulse(Vec2(ZERO, ZERO), ZERO, ZERO)
        walker.joints[index].stop = ZERO


@inline
def _find_contacts(walker: Walker) -> int:
    """Returns a number that is close for walkers whose contacts need the same solver slots."""
    for index in range(PARTS):
        part = walker.parts[index]
        broadphase.drop_distant(part)
        frame = Frame(part.pose.centre, part.rotation)
        for k in range(part.num_contacts):
            manifold.update(walker, index, part.contacts[k], frame, part.bounds)
        manifold.list_touching(part)
        part.swept_from, part.swept_from_rotation = part.pose, part.rotation
    key = 0
    for index in (0, 1, 3):
        key = key * 2 + (walker.parts[index].touching > 0)
    for index in (2, 4):
        key = key * 2 + (walker.parts[index].touching > 1)
    return key


@inline
def _falls_asleep(walker: Walker) -> bool:
    """Box2D stops a body that has been nearly still for a while. The next action wakes it."""
    for index in range(PARTS):
        linear, angular = walker.parts[index].velocity
        if abs(angular) > _STILL_SPIN or dot(linear, linear) > _STILL_SPEED * _STILL_SPEED:
            walker.still_for = ZERO
            return False
    walker.still_for += DT
    if walker.still_for < _TIME_TO_SLEEP or not walker.settled:
        return False
    walker.still_for = ZERO
    return True


@inline
def _follow_through(walker: Walker) -> None:
    asleep = _falls_asleep(walker)
    for index in range(PARTS):
        part = walker.parts[index]
        broadphase.follow(part, index, part.bounds, walker.course)
        if asleep:
            part.velocity = Velocity(Vec2(ZERO, ZERO), ZERO)
        else:
            impacts.resolve(walker, index)


@inline
def _solve_all(walkers: list[Walker], members: list[int], count: int, resume: bool) -> None:
    while count > 0:
        size = min(count, BLOCK)
        if size > _FEW:
            solve(walkers, members, size, resume, BLOCK, load(data_pointer(_ZEROS), 0, BLOCK))
        else:
            solve(walkers, members, size, resume, _FEW, load(data_pointer(_ZEROS), 0, _FEW))
        members, count = offset_by(members, size), count - size


@inline
def step_chunk(lanes: Lanes, start: int, stop: int) -> None:
    walkers, members, keys, count = view(Walker, lanes.states), integers(CHUNK), integers(CHUNK), 0
    for lane in range(start, stop):
        if lanes.orders[lane] == HOLD:
            continue
        if _CACHED <= lane < stop - 4:
            lookahead.fetch_body(walkers[lane + 4])
            lookahead.fetch_surroundings(walkers[lane + 2])
        before_physics(lanes, lane)
        if lanes.orders[lane] == RESET:
            _enter(walkers[lane])
        key, place = _find_contacts(walkers[lane]), count
        while place > 0 and keys[place - 1] < key:
            members[place], keys[place] = members[place - 1], keys[place - 1]
            place -= 1
        members[place], keys[place] = lane, key
        count += 1

    _solve_all(walkers, members, count, False)
    unsettled, waiting = integers(CHUNK), 0
    for k in range(count):
        unsettled[waiting] = members[k]
        waiting += not walkers[members[k]].settled
    _solve_all(walkers, unsettled, waiting, True)

    for lane in range(start, stop):
        if lanes.orders[lane] != HOLD:
            _follow_through(walkers[lane])
            after_physics(lanes, lane)
