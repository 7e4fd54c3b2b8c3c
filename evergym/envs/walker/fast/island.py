"""The sequential impulse solver, for a block of walkers side by side.

Each walker is one island, in Box2D's word: bodies that constraints tie together. The islands are
copied to the stack, with one walker in each column of every wide number, solved there and copied
back. An argument called `like` is any wide number of the block's width; only its type matters.
"""

from typing import NamedTuple

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, cos_sin
from evergym.compiled.simd import Real, Vec2, bitmask, broadcast, f32, maximum, where
from evergym.compiled.structs import clear, read_lane, slots, stack_ints, write_lane
from evergym.envs.walker.body import (
    GRAVITY,
    NUM_JOINTS,
    NUM_PARTS,
    PARENT,
    POSITION_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from evergym.envs.walker.fast import contacts, joints
from evergym.envs.walker.fast.contacts import ContactConstraint
from evergym.envs.walker.fast.dynamics import DT, integrate_position, properties_of
from evergym.envs.walker.fast.geometry import LINEAR_SLOP
from evergym.envs.walker.fast.joints import JointConstraint
from evergym.envs.walker.state import (
    MAX_TOUCHING,
    ContactImpulse,
    JointImpulse,
    Manifold,
    Motor,
    Pose,
    Transform,
    Velocity,
    Walker,
)

_JOINT_ORDER = (3, 2, 0, 1)  # Box2D's: depth first from the part that it was given last
_FIRST_POSITION_ITERATIONS = 6  # before the unsettled walkers are regrouped
_MAX_SLOTS = NUM_PARTS * MAX_TOUCHING
_GRAVITY_PER_STEP = f32(-GRAVITY) * DT  # m/s
_BAUMGARTE = f32(0.2)  # the fraction of a penetration that one position iteration corrects
_MAX_PENETRATION = f32(3 * LINEAR_SLOP)  # with which contacts count as solved


class _JointState(NamedTuple):
    motor: Motor
    limit_state: Real


class _Islands(NamedTuple):
    """A block of walkers. A slot holds each walker's n-th touching contact of a part, or zeros."""

    # By part.
    poses: list[Pose]
    rotations: list[Vec2]
    velocities: list[Velocity]
    # By joint.
    joint_states: list[_JointState]
    joint_impulses: list[JointImpulse]
    # By slot.
    manifolds: list[Manifold]
    contact_impulses: list[ContactImpulse]

    slot_of_contact: list[int]  # by part, then by the contact's rank in `Part.touched`
    part_of_slot: list[int]
    points_in_slot: list[int]  # the most that any walker has


@inline
def _assign_slots(islands: _Islands, walkers: list[Walker], lanes: list[int], count: int) -> int:
    """Make an empty slot for each contact that any walker has, and return how many there are.

    Different parts' contacts do not interact. Their slots are interleaved, so that their work
    overlaps in the CPU.
    """
    max_touching = stack_ints(NUM_PARTS)
    for part in range(NUM_PARTS):
        max_touching[part] = 0
        for column in range(count):
            max_touching[part] = max(
                max_touching[part], walkers[lanes[column]].parts[part].touching
            )
    num_slots = 0
    for rank in range(MAX_TOUCHING):
        for part in range(NUM_PARTS):
            if rank < max_touching[part]:
                islands.slot_of_contact[part * MAX_TOUCHING + rank] = num_slots
                islands.part_of_slot[num_slots] = part
                islands.points_in_slot[num_slots] = 1
                clear(islands.manifolds, num_slots)
                clear(islands.contact_impulses, num_slots)
                num_slots += 1
    return num_slots


@inline
def _gather(islands: _Islands, column: int, walker: Walker) -> None:
    """Copy a walker into one column of the block."""
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        write_lane(islands.poses, part_index, column, part.pose)
        write_lane(islands.rotations, part_index, column, part.rotation)
        write_lane(islands.velocities, part_index, column, part.velocity)
        for rank in range(part.touching):
            contact = part.contacts[part.touched[rank]]
            slot = islands.slot_of_contact[part_index * MAX_TOUCHING + rank]
            write_lane(islands.manifolds, slot, column, contact.manifold)
            write_lane(islands.contact_impulses, slot, column, contact.impulse)
            islands.points_in_slot[slot] = max(islands.points_in_slot[slot], contact.points)
    for joint_index in range(NUM_JOINTS):
        joint = walker.joints[joint_index]
        write_lane(islands.joint_states, joint_index, column, _JointState(joint.motor, joint.stop))
        write_lane(islands.joint_impulses, joint_index, column, joint.impulse)


@inline
def _scatter(islands: _Islands, column: int, walker: Walker) -> None:
    """Copy one column of the block back into its walker."""
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        pose = read_lane(islands.poses, part_index, column)
        rotation = read_lane(islands.rotations, part_index, column)
        part.pose = pose
        part.rotation = rotation
        part.velocity = read_lane(islands.velocities, part_index, column)
        for rank in range(part.touching):
            slot = islands.slot_of_contact[part_index * MAX_TOUCHING + rank]
            part.contacts[part.touched[rank]].impulse = read_lane(
                islands.contact_impulses, slot, column
            )
    for joint_index in range(NUM_JOINTS):
        joint = walker.joints[joint_index]
        joint.stop = read_lane(islands.joint_states, joint_index, column).limit_state
        joint.impulse = read_lane(islands.joint_impulses, joint_index, column)


@inline
def _solve_joint_velocity(
    joint: int,
    constraints: list[JointConstraint],
    impulses: list[JointImpulse],
    velocities: list[Velocity],
) -> None:
    parent = PARENT[joint]
    child = joint + 1
    impulses[joint], velocities[parent], velocities[child] = joints.solve_velocity(
        joint, constraints[joint], impulses[joint], velocities[parent], velocities[child]
    )


@routine
def _solve_velocities(islands: _Islands, num_slots: int, like: Real) -> None:
    """Apply gravity, solve the velocity constraints, and move the parts for one step.

    This is the hottest code of the engine. It works on local arrays, which the compiler can tell
    apart, and writes to `islands` only at the end.
    """
    poses = islands.poses
    velocities = slots(Velocity, NUM_PARTS, like)
    contact_constraints = slots(ContactConstraint, _MAX_SLOTS, like)
    contact_impulses = slots(ContactImpulse, _MAX_SLOTS, like)
    joint_constraints = slots(JointConstraint, NUM_JOINTS, like)
    joint_impulses = slots(JointImpulse, NUM_JOINTS, like)

    for part in range(NUM_PARTS):
        linear, angular = islands.velocities[part]
        velocities[part] = Velocity(Vec2(linear.x, linear.y + _GRAVITY_PER_STEP), angular)

    # Set up the contacts, and warm start them.
    for slot in range(num_slots):
        part = islands.part_of_slot[slot]
        transform = Transform(poses[part].centre, islands.rotations[part])
        contact_constraints[slot] = contacts.make_constraint(
            islands.manifolds[slot], transform, properties_of(part)
        )
        contact_impulses[slot], velocities[part] = contacts.warm_start(
            contact_constraints[slot], islands.contact_impulses[slot], velocities[part]
        )

    # Set up the joints, and warm start them. A limit keeps its impulse only if its state holds.
    for joint in _JOINT_ORDER:
        parent = PARENT[joint]
        child = joint + 1
        motor, old_limit_state = islands.joint_states[joint]
        limit_state = joints.compute_limit_state(joint, poses[parent].angle, poses[child].angle)
        stored = islands.joint_impulses[joint]
        islands.joint_states[joint] = _JointState(motor, limit_state)
        joint_constraints[joint] = joints.make_constraint(
            joint, poses[parent].angle, poses[child].angle, motor, limit_state
        )
        limit_impulse = where(limit_state == old_limit_state, stored.limit, ZERO)
        joint_impulses[joint] = JointImpulse(stored.point, limit_impulse, stored.motor)
        velocities[parent], velocities[child] = joints.warm_start(
            joint,
            joint_constraints[joint],
            joint_impulses[joint],
            velocities[parent],
            velocities[child],
        )

    for _ in range(VELOCITY_ITERATIONS):
        # Written out, so that each joint's constants are folded and velocities stay in registers.
        _solve_joint_velocity(_JOINT_ORDER[0], joint_constraints, joint_impulses, velocities)
        _solve_joint_velocity(_JOINT_ORDER[1], joint_constraints, joint_impulses, velocities)
        _solve_joint_velocity(_JOINT_ORDER[2], joint_constraints, joint_impulses, velocities)
        _solve_joint_velocity(_JOINT_ORDER[3], joint_constraints, joint_impulses, velocities)
        for slot in range(num_slots):
            part = islands.part_of_slot[slot]
            has_two_points = islands.points_in_slot[slot] > 1
            contact_impulses[slot], velocities[part] = contacts.solve_velocity(
                contact_constraints[slot],
                contact_impulses[slot],
                velocities[part],
                properties_of(part).friction,
                has_two_points,
            )

    # Store the impulses for the next step's warm start.
    for joint in range(NUM_JOINTS):
        islands.joint_impulses[joint] = joint_impulses[joint]
    for slot in range(num_slots):
        # A second point that was too close to the first to be solved keeps what it had.
        was_solved = contact_constraints[slot].normal2.effective_mass > 0
        second = where(
            was_solved, contact_impulses[slot].second, islands.contact_impulses[slot].second
        )
        islands.contact_impulses[slot] = ContactImpulse(contact_impulses[slot].first, second)

    for part in range(NUM_PARTS):
        poses[part], islands.velocities[part] = integrate_position(
            poses[part], velocities[part], DT
        )


@routine
def _solve_positions(islands: _Islands, num_slots: int, iterations: int, like: Real) -> int:
    """Correct penetrations and joint errors. Return the walkers that settled, as a bit mask.

    A walker settles in the first iteration that finds its errors small enough. It then keeps its
    poses, while the rest of the block goes on.
    """
    poses = slots(Pose, NUM_PARTS, like)
    settled = broadcast(ZERO, like)
    for part in range(NUM_PARTS):
        poses[part] = islands.poses[part]

    for _ in range(iterations):
        max_penetration = broadcast(ZERO, like)
        for slot in range(num_slots):
            part = islands.part_of_slot[slot]
            for point in range(islands.points_in_slot[slot]):
                poses[part], penetration = contacts.solve_position(
                    islands.manifolds[slot], point > 0, poses[part], properties_of(part), _BAUMGARTE
                )
                max_penetration = maximum(max_penetration, penetration)
        is_solved = max_penetration <= _MAX_PENETRATION

        for joint in _JOINT_ORDER:
            parent = PARENT[joint]
            child = joint + 1
            limit_state = islands.joint_states[joint].limit_state
            poses[parent], poses[child], joint_is_solved = joints.solve_position(
                joint, limit_state, poses[parent], poses[child]
            )
            is_solved = is_solved & joint_is_solved

        for part in range(NUM_PARTS):
            islands.poses[part] = where(settled > 0, islands.poses[part], poses[part])
        settled = where(is_solved, ONE, settled)
        if not bitmask(settled == 0):
            break

    for part in range(NUM_PARTS):
        islands.rotations[part] = cos_sin(islands.poses[part].angle)
    return int(bitmask(settled > 0))


@routine
def solve(
    walkers: list[Walker], lanes: list[int], count: int, resume: bool, width: int, like: Real
) -> None:
    """Solve one block of walkers, and mark which of them have settled.

    Most walkers settle in a few position iterations, and the rest tend to take all of them. So a
    first call stops early. The caller gathers the unsettled from all blocks, and only they go on.

    Args:
        walkers: Every lane's walker.
        lanes: The lanes of this block.
        count: The number of those lanes, which is at most `width`.
        resume: False to solve the velocities and run the first position iterations; True to run
            the remaining position iterations.
        width: The number of columns in the block.
        like: Any wide number of that width.
    """
    islands = _Islands(
        poses=slots(Pose, NUM_PARTS, like),
        rotations=slots(Vec2, NUM_PARTS, like),
        velocities=slots(Velocity, NUM_PARTS, like),
        joint_states=slots(_JointState, NUM_JOINTS, like),
        joint_impulses=slots(JointImpulse, NUM_JOINTS, like),
        manifolds=slots(Manifold, _MAX_SLOTS, like),
        contact_impulses=slots(ContactImpulse, _MAX_SLOTS, like),
        slot_of_contact=stack_ints(_MAX_SLOTS),
        part_of_slot=stack_ints(_MAX_SLOTS),
        points_in_slot=stack_ints(_MAX_SLOTS),
    )
    num_slots = _assign_slots(islands, walkers, lanes, count)
    for column in range(width):  # spare columns repeat the last walker, so they add no work
        _gather(islands, column, walkers[lanes[min(column, count - 1)]])

    if resume:
        iterations = POSITION_ITERATIONS - _FIRST_POSITION_ITERATIONS
    else:
        _solve_velocities(islands, num_slots, like)
        iterations = _FIRST_POSITION_ITERATIONS
    settled_mask = _solve_positions(islands, num_slots, iterations, like)

    for column in range(count):
        walker = walkers[lanes[column]]
        _scatter(islands, column, walker)
        walker.settled = (settled_mask >> column) & 1
