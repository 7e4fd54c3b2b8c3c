"""One step of many walkers: find contacts, solve the constraints in blocks, then handle impacts."""

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import ZERO, dot
from evergym.compiled.simd import Vec2, f32, load
from evergym.compiled.simulator import BLOCK, CHUNK, Lanes
from evergym.compiled.structs import data_pointer, offset_by, stack_ints, view
from evergym.core.simulator import HOLD, RESET
from evergym.envs.walker import body
from evergym.envs.walker.body import NUM_JOINTS, NUM_PARTS
from evergym.envs.walker.episode import after_physics, before_physics
from evergym.envs.walker.fast import broadphase, continuous, island, narrowphase
from evergym.envs.walker.fast.dynamics import DT
from evergym.envs.walker.fast.prefetching import prefetch_body, prefetch_surroundings
from evergym.envs.walker.state import JointImpulse, Transform, Velocity, Walker

_NARROW_BLOCK = 8  # fits one register, and takes no longer than a lone walker
_ZEROS = np.zeros(BLOCK, np.float32)

_CACHED_LANES = 512  # a batch that has no more lanes stays in the CPU's cache
_BODY_LOOKAHEAD = 4  # lanes
_SURROUNDINGS_LOOKAHEAD = 2

_HULL_AND_THIGHS = body.HULL, body.FIRST_THIGH, body.SECOND_THIGH
_SHINS = body.FIRST_SHIN, body.SECOND_SHIN

_LINEAR_SLEEP_TOLERANCE = f32(0.01)  # m/s
_ANGULAR_SLEEP_TOLERANCE = f32(np.radians(2))  # rad/s
_TIME_TO_SLEEP = f32(0.5)  # seconds


@inline
def _reset_world(walker: Walker) -> None:
    """Forget the last episode's contacts and impulses, as a new Box2D world would."""
    walker.still_for = ZERO
    for part_index in range(NUM_PARTS):
        broadphase.add_part(walker.parts[part_index], part_index, walker.course)
    for joint in range(NUM_JOINTS):
        walker.joints[joint].impulse = JointImpulse(Vec2(ZERO, ZERO), ZERO, ZERO)
        walker.joints[joint].stop = ZERO


@inline
def _collide(walker: Walker) -> None:
    """Update every contact's manifold, and start each part's sweep from its present pose."""
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        broadphase.remove_distant_contacts(part)
        transform = Transform(part.pose.centre, part.rotation)
        for contact_index in range(part.num_contacts):
            contact = part.contacts[contact_index]
            narrowphase.update_contact(walker, part_index, contact, transform, part.bounds)
        narrowphase.list_touching_contacts(part)
        part.swept_from = part.pose
        part.swept_from_rotation = part.rotation


@inline
def _contact_pattern(walker: Walker) -> int:
    """Return a sort key that is close for walkers whose contacts need the same solver slots."""
    pattern = 0
    for part_index in _HULL_AND_THIGHS:
        pattern = pattern * 2 + (walker.parts[part_index].touching > 0)
    for part_index in _SHINS:
        pattern = pattern * 2 + (walker.parts[part_index].touching > 1)
    return pattern


@inline
def _solve_in_blocks(walkers: list[Walker], lanes: list[int], count: int, resume: bool) -> None:
    """Run the solver on the walkers of the first `count` of `lanes`, a block at a time."""
    while count > 0:
        size = min(count, BLOCK)
        if size > _NARROW_BLOCK:
            wide = load(data_pointer(_ZEROS), 0, BLOCK)
            island.solve(walkers, lanes, size, resume, BLOCK, wide)
        else:
            narrow = load(data_pointer(_ZEROS), 0, _NARROW_BLOCK)
            island.solve(walkers, lanes, size, resume, _NARROW_BLOCK, narrow)
        lanes = offset_by(lanes, size)
        count -= size


@inline
def _update_sleep(walker: Walker) -> bool:
    """Return whether the walker falls asleep in this step.

    Box2D stops a body that has been nearly still for a while. The next action wakes it.
    """
    for part_index in range(NUM_PARTS):
        linear, angular = walker.parts[part_index].velocity
        if (
            abs(angular) > _ANGULAR_SLEEP_TOLERANCE
            or dot(linear, linear) > _LINEAR_SLEEP_TOLERANCE * _LINEAR_SLEEP_TOLERANCE
        ):
            walker.still_for = ZERO
            return False
    walker.still_for += DT
    if walker.still_for < _TIME_TO_SLEEP or not walker.settled:
        return False
    walker.still_for = ZERO
    return True


@inline
def _finish_step(walker: Walker) -> None:
    """Update the broad phase after the solver, then stop the walker or handle its impacts."""
    is_asleep = _update_sleep(walker)
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        broadphase.move_part(part, part_index, part.bounds, walker.course)
        if is_asleep:
            part.velocity = Velocity(Vec2(ZERO, ZERO), ZERO)
        else:
            continuous.solve_impacts(walker, part_index)


@inline
def step_chunk(lanes: Lanes, start: int, stop: int) -> None:
    """Carry out the orders of the lanes from `start` to `stop`, which are at most CHUNK apart."""
    walkers = view(Walker, lanes.states)

    # A block must solve every contact that any of its walkers has. So the lanes are kept sorted by
    # their pattern of contacts, which puts like walkers into the same block.
    active_lanes = stack_ints(CHUNK)
    patterns = stack_ints(CHUNK)
    num_active = 0
    for lane in range(start, stop):
        if lanes.orders[lane] == HOLD:
            continue
        if _CACHED_LANES <= lane < stop - _BODY_LOOKAHEAD:
            prefetch_body(walkers[lane + _BODY_LOOKAHEAD])
            prefetch_surroundings(walkers[lane + _SURROUNDINGS_LOOKAHEAD])
        before_physics(lanes, lane)
        if lanes.orders[lane] == RESET:
            _reset_world(walkers[lane])
        _collide(walkers[lane])

        pattern = _contact_pattern(walkers[lane])
        position = num_active
        while position > 0 and patterns[position - 1] < pattern:  # insertion sort
            active_lanes[position] = active_lanes[position - 1]
            patterns[position] = patterns[position - 1]
            position -= 1
        active_lanes[position] = lane
        patterns[position] = pattern
        num_active += 1
    _solve_in_blocks(walkers, active_lanes, num_active, resume=False)

    # The walkers whose positions have not converged are regrouped, and only they go on.
    unsettled_lanes = stack_ints(CHUNK)
    num_unsettled = 0
    for position in range(num_active):
        # Every lane is written, and only the unsettled are counted: this needs no branch.
        unsettled_lanes[num_unsettled] = active_lanes[position]
        num_unsettled += not walkers[active_lanes[position]].settled
    _solve_in_blocks(walkers, unsettled_lanes, num_unsettled, resume=True)

    for lane in range(start, stop):
        if lanes.orders[lane] != HOLD:
            _finish_step(walkers[lane])
            after_physics(lanes, lane)
