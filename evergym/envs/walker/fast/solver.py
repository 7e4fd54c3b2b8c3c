"""Sequential impulses for a group of walkers, side by side.

`like` says how many: a float32 for one walker, or a wide number for a block. The constraints are
copied to the stack, one lane for each walker, solved there and copied back.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, cos_sin
from evergym.compiled.simd import Real, Vec2, bits, broadcast, f32, maximum, where
from evergym.compiled.structs import clear, integers, put, slots, take
from evergym.envs.walker.body import (
    GRAVITY,
    JOINTS,
    PARENT,
    PARTS,
    POSITION_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from evergym.envs.walker.fast import contacts, joints
from evergym.envs.walker.fast.contacts import ContactConstraint
from evergym.envs.walker.fast.dynamics import DT, integrate, material
from evergym.envs.walker.fast.geometry import SLOP
from evergym.envs.walker.fast.joints import JointConstraint
from evergym.envs.walker.state import (
    MAX_TOUCHING,
    ContactImpulse,
    Frame,
    JointImpulse,
    Manifold,
    Motor,
    Pose,
    Velocity,
    Walker,
)

_JOINT_ORDER = (3, 2, 0, 1)  # Box2D's: depth first from the part it was given last
_FIRST_ITERATIONS = 6
_SLOTS = PARTS * MAX_TOUCHING
_FALL = f32(-GRAVITY) * DT
_PUSH_RATE, _ALLOWED_DEPTH = f32(0.2), f32(3 * SLOP)


class _Hinge(NamedTuple):
    motor: Motor
    stop: Real


class _Island(NamedTuple):
    """A slot holds each walker's n-th touching contact of one part, or zeros."""

    poses: list[Pose]
    rotations: list[Vec2]
    velocities: list[Velocity]
    hinges: list[_Hinge]
    joint_impulses: list[JointImpulse]
    manifolds: list[Manifold]
    contact_impulses: list[ContactImpulse]
    slot_of: list[int]  # by part and rank
    owner: list[int]  # each slot's part
    points: list[int]  # the most points that any walker has in each slot


@inline
def _assign_slots(island: _Island, walkers: list[Walker], members: list[int], count: int) -> int:
    """Different parts' contacts do not interact. Interleaved, their work overlaps in the CPU."""
    deepest = integers(PARTS)
    for part in range(PARTS):
        deepest[part] = 0
        for lane in range(count):
            deepest[part] = max(deepest[part], walkers[members[lane]].parts[part].touching)
    num_slots = 0
    for rank in range(MAX_TOUCHING):
        for part in range(PARTS):
            if rank < deepest[part]:
                island.slot_of[part * MAX_TOUCHING + rank] = num_slots
                island.owner[num_slots], island.points[num_slots] = part, 1
                clear(island.manifolds, num_slots)
                clear(island.contact_impulses, num_slots)
                num_slots += 1
    return num_slots


@inline
def _gather(island: _Island, lane: int, walker: Walker) -> None:
    for index in range(PARTS):
        part = walker.parts[index]
        put(island.poses, index, lane, part.pose)
        put(island.rotations, index, lane, part.rotation)
        put(island.velocities, index, lane, part.velocity)
        for rank in range(part.touching):
            contact, slot = (
                part.contacts[part.touched[rank]],
                island.slot_of[index * MAX_TOUCHING + rank],
            )
            put(island.manifolds, slot, lane, contact.manifold)
            put(island.contact_impulses, slot, lane, contact.impulse)
            island.points[slot] = max(island.points[slot], contact.points)
    for index in range(JOINTS):
        joint = walker.joints[index]
        put(island.hinges, index, lane, _Hinge(joint.motor, joint.stop))
        put(island.joint_impulses, index, lane, joint.impulse)


@inline
def _scatter(island: _Island, lane: int, walker: Walker) -> None:
    for index in range(PARTS):
        part = walker.parts[index]
        part.pose, part.rotation = (
            take(island.poses, index, lane),
            take(island.rotations, index, lane),
        )
        part.velocity = take(island.velocities, index, lane)
        for rank in range(part.touching):
            slot = island.slot_of[index * MAX_TOUCHING + rank]
            part.contacts[part.touched[rank]].impulse = take(island.contact_impulses, slot, lane)
    for index in range(JOINTS):
        joint = walker.joints[index]
        joint.stop = take(island.hinges, index, lane).stop
        joint.impulse = take(island.joint_impulses, index, lane)


@inline
def _drive(
    joint: int, hinges: list[JointConstraint], pulls: list[JointImpulse], v: list[Velocity]
) -> None:
    a, b = PARENT[joint], joint + 1
    pulls[joint], v[a], v[b] = joints.solve_velocity(joint, hinges[joint], pulls[joint], v[a], v[b])


@routine
def _solve_velocities(island: _Island, num_slots: int, like: Real) -> None:
    poses, v = island.poses, slots(Velocity, PARTS, like)
    touches, pushes = slots(ContactConstraint, _SLOTS, like), slots(ContactImpulse, _SLOTS, like)
    hinges, pulls = slots(JointConstraint, JOINTS, like), slots(JointImpulse, JOINTS, like)
    for part in range(PARTS):
        linear, angular = island.velocities[part]
        v[part] = Velocity(Vec2(linear.x, linear.y + _FALL), angular)
    for slot in range(num_slots):
        part = island.owner[slot]
        frame = Frame(poses[part].centre, island.rotations[part])
        touches[slot] = contacts.prepare(island.manifolds[slot], frame, material(part))
        pushes[slot], v[part] = contacts.warm_start(
            touches[slot], island.contact_impulses[slot], v[part]
        )
    for joint in _JOINT_ORDER:
        a, b, (motor, was) = PARENT[joint], joint + 1, island.hinges[joint]
        stop = joints.stop_of(joint, poses[a].angle, poses[b].angle)
        stored = island.joint_impulses[joint]
        island.hinges[joint] = _Hinge(motor, stop)
        hinges[joint] = joints.prepare(joint, poses[a].angle, poses[b].angle, motor, stop)
        pulls[joint] = JointImpulse(
            stored.point, where(stop == was, stored.limit, ZERO), stored.motor
        )
        v[a], v[b] = joints.warm_start(joint, hinges[joint], pulls[joint], v[a], v[b])

    for _ in range(VELOCITY_ITERATIONS):
        # Written out, so that each joint's constants are folded and velocities stay in registers.
        _drive(_JOINT_ORDER[0], hinges, pulls, v)
        _drive(_JOINT_ORDER[1], hinges, pulls, v)
        _drive(_JOINT_ORDER[2], hinges, pulls, v)
        _drive(_JOINT_ORDER[3], hinges, pulls, v)
        for slot in range(num_slots):
            part, two_points = island.owner[slot], island.points[slot] > 1
            pushes[slot], v[part] = contacts.solve_velocity(
                touches[slot], pushes[slot], v[part], material(part).friction, two_points
            )

    for joint in range(JOINTS):
        island.joint_impulses[joint] = pulls[joint]
    for slot in range(num_slots):
        # A second point that was too close to the first to be solved keeps what it had.
        kept = where(
            touches[slot].normal2.mass > 0,
            pushes[slot].second,
            island.contact_impulses[slot].second,
        )
        island.contact_impulses[slot] = ContactImpulse(pushes[slot].first, kept)
    for part in range(PARTS):
        poses[part], island.velocities[part] = integrate(poses[part], v[part], DT)


@routine
def _solve_positions(island: _Island, num_slots: int, iterations: int, like: Real) -> int:
    """A walker stops at the first iteration that finds it in order. Returns those, as bits."""
    poses, settled = slots(Pose, PARTS, like), broadcast(ZERO, like)
    for part in range(PARTS):
        poses[part] = island.poses[part]
    for _ in range(iterations):
        deepest = broadcast(ZERO, like)
        for slot in range(num_slots):
            part = island.owner[slot]
            for point in range(island.points[slot]):
                poses[part], depth = contacts.solve_position(
                    island.manifolds[slot], point > 0, poses[part], material(part), _PUSH_RATE
                )
                deepest = maximum(deepest, depth)
        in_order = deepest <= _ALLOWED_DEPTH
        for joint in _JOINT_ORDER:
            a, b, stop = PARENT[joint], joint + 1, island.hinges[joint].stop
            poses[a], poses[b], closed = joints.solve_position(joint, stop, poses[a], poses[b])
            in_order = in_order & closed
        for part in range(PARTS):
            island.poses[part] = where(settled > 0, island.poses[part], poses[part])
        settled = where(in_order, ONE, settled)
        if not bits(settled == 0):
            break
    for part in range(PARTS):
        island.rotations[part] = cos_sin(island.poses[part].angle)
    return int(bits(settled > 0))


@routine
def solve(
    walkers: list[Walker], members: list[int], count: int, resume: bool, width: int, like: Real
) -> None:
    """Start a step for the walkers listed in `members`, or resume it for those left unsettled.

    Most walkers settle in a few position iterations, and the rest tend to take all of them. So the
    caller gathers the unsettled from all blocks, and only they go on.
    """
    island = _Island(
        slots(Pose, PARTS, like),
        slots(Vec2, PARTS, like),
        slots(Velocity, PARTS, like),
        slots(_Hinge, JOINTS, like),
        slots(JointImpulse, JOINTS, like),
        slots(Manifold, _SLOTS, like),
        slots(ContactImpulse, _SLOTS, like),
        integers(_SLOTS),
        integers(_SLOTS),
        integers(_SLOTS),
    )
    num_slots = _assign_slots(island, walkers, members, count)
    for lane in range(width):  # spare lanes repeat the last walker, so they add no work
        _gather(island, lane, walkers[members[min(lane, count - 1)]])
    if not resume:
        _solve_velocities(island, num_slots, like)
    iterations = POSITION_ITERATIONS - _FIRST_ITERATIONS if resume else _FIRST_ITERATIONS
    settled = _solve_positions(island, num_slots, iterations, like)
    for lane in range(count):
        walker = walkers[members[lane]]
        _scatter(island, lane, walker)
        walker.settled = settled >> lane & 1
