"""Continuous collision: a part that hit the ground within a step is stopped there and sent on.

Each time of impact (TOI) starts a sub-step. Box2D ignores joints in these and the ground never
moves, so each part is on its own. Times are fractions of the step.
"""

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, cos_sin
from evergym.compiled.simd import f32, maximum
from evergym.compiled.structs import clear, slots, stack_ints
from evergym.envs.walker.body import VELOCITY_ITERATIONS
from evergym.envs.walker.fast import broadphase, contacts, narrowphase
from evergym.envs.walker.fast.contacts import ContactConstraint
from evergym.envs.walker.fast.dynamics import DT, integrate_position, properties_of
from evergym.envs.walker.fast.geometry import LINEAR_SLOP, compute_aabb
from evergym.envs.walker.fast.time_of_impact import may_hit, pose_at, time_of_impact
from evergym.envs.walker.state import (
    MAX_TOUCHING,
    ContactImpulse,
    Part,
    Pose,
    Transform,
    Velocity,
    Walker,
)

_MAX_SUB_STEPS = 9  # for one contact in one step
_POSITION_ITERATIONS = 20
_BAUMGARTE = f32(0.75)  # the fraction of a penetration that one position iteration corrects
_MAX_PENETRATION = f32(1.5 * LINEAR_SLOP)  # with which contacts count as solved

_EPSILON = np.finfo(np.float32).eps
_END_OF_STEP = f32(1 - 10 * _EPSILON)
_RELATIVE_ROUNDING = f32(4 * _EPSILON)


@inline
def _solve_position(
    part: Part, part_index: int, touching: list[int], num_touching: int, pose: Pose
) -> Pose:
    """Return `pose`, pushed out of the contacts whose indices `touching` lists."""
    for _ in range(_POSITION_ITERATIONS):
        max_penetration = ZERO
        for rank in range(num_touching):
            contact = part.contacts[touching[rank]]
            for point in range(contact.points):
                pose, penetration = contacts.solve_position(
                    contact.manifold, point > 0, pose, properties_of(part_index), _BAUMGARTE
                )
                max_penetration = maximum(max_penetration, penetration)
        if max_penetration <= _MAX_PENETRATION:
            break
    return pose


@inline
def _solve_velocity(
    part: Part, part_index: int, touching: list[int], num_touching: int, transform: Transform
) -> Velocity:
    """Return the part's velocity after it hits these contacts. There is no warm start."""
    constraints = slots(ContactConstraint, MAX_TOUCHING, ZERO)
    impulses = slots(ContactImpulse, MAX_TOUCHING, ZERO)
    for rank in range(num_touching):
        manifold = part.contacts[touching[rank]].manifold
        constraints[rank] = contacts.make_constraint(manifold, transform, properties_of(part_index))
        clear(impulses, rank)

    velocity = part.velocity
    friction = properties_of(part_index).friction
    for _ in range(VELOCITY_ITERATIONS):
        total_change = ZERO
        total_impulse = ZERO
        for rank in range(num_touching):
            before = impulses[rank]
            has_two_points = constraints[rank].normal2.effective_mass > 0
            after, velocity = contacts.solve_velocity(
                constraints[rank], before, velocity, friction, has_two_points
            )
            impulses[rank] = after
            for old, new in ((before.first, after.first), (before.second, after.second)):
                total_change += abs(new.normal - old.normal) + abs(new.tangent - old.tangent)
                total_impulse += new.normal
        if total_change <= _RELATIVE_ROUNDING * total_impulse:
            break  # further iterations would only flip last bits
    return velocity


@routine
def _sub_step(
    walker: Walker, part_index: int, hit_index: int, impact_time: float, sweep_start: float
) -> bool:
    """Take a part back to an impact, solve its contacts there, and move it on to the step's end.

    Returns False, and leaves the part's motion alone, if the contact turns out not to touch.

    Args:
        walker: The walker.
        part_index: Which of its parts hit the ground.
        hit_index: Which of that part's contacts was hit.
        impact_time: When it was hit.
        sweep_start: When the part's sweep began: 0, or the time of its last impact.
    """
    part = walker.parts[part_index]
    touching = stack_ints(MAX_TOUCHING)
    num_touching = 0
    pose = pose_at(part, (impact_time - sweep_start) / (ONE - sweep_start))
    transform = Transform(pose.centre, cos_sin(pose.angle))
    aabb = compute_aabb(part_index, transform)

    # An extra first turn takes the contact that was hit. The rest follow, newest first.
    for turn in range(part.num_contacts, -1, -1):
        index = hit_index if turn == part.num_contacts else turn
        if turn != hit_index:
            narrowphase.update_contact(walker, part_index, part.contacts[index], transform, aabb)
            if part.contacts[index].points and num_touching < MAX_TOUCHING:
                touching[num_touching] = index
                num_touching += 1
            if num_touching == 0:
                return False

    pose = _solve_position(part, part_index, touching, num_touching, pose)
    transform = Transform(pose.centre, cos_sin(pose.angle))
    velocity = _solve_velocity(part, part_index, touching, num_touching, transform)

    part.swept_from = pose
    part.swept_from_rotation = transform.rotation
    part.pose, part.velocity = integrate_position(pose, velocity, (ONE - impact_time) * DT)
    part.rotation = cos_sin(part.pose.angle)
    broadphase.move_part(part, part_index, compute_aabb(part_index, transform), walker.course)
    return True


@inline
def solve_impacts(walker: Walker, part_index: int) -> None:
    """Handle a part's impacts in this step, earliest first."""
    part = walker.parts[part_index]
    sweep_start = ZERO
    sweep_is_new = True  # if not, the contacts' times of impact still hold
    for index in range(part.num_contacts):
        part.contacts[index].impacts = 0

    while True:
        hit_index = -1
        earliest_time = ONE
        for index in range(part.num_contacts - 1, -1, -1):
            contact = part.contacts[index]
            if contact.ignored or contact.impacts >= _MAX_SUB_STEPS:
                continue
            if sweep_is_new:
                contact.impact_time = ONE
                if may_hit(contact.shape, part, part_index):
                    sweep_fraction = time_of_impact(contact.shape, part, part_index)
                    contact.impact_time = sweep_start + (ONE - sweep_start) * sweep_fraction
            if contact.impact_time < earliest_time:
                hit_index = index
                earliest_time = contact.impact_time
        if earliest_time > _END_OF_STEP:
            return

        part.contacts[hit_index].impacts += 1
        sweep_is_new = _sub_step(walker, part_index, hit_index, earliest_time, sweep_start)
        if sweep_is_new:
            sweep_start = earliest_time
        else:
            part.contacts[hit_index].ignored = 1
        narrowphase.list_touching_contacts(part)
