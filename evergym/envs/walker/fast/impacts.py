"""Continuous collision: a part that hit the ground within a step is stopped there and sent on.

Box2D ignores joints in these sub-steps and the ground never moves, so each part is on its own.
"""

import numpy as np

from evergym.compiled.jit import inline, routine
from evergym.compiled.maths import ONE, ZERO, cos_sin
from evergym.compiled.simd import f32, maximum
from evergym.compiled.structs import clear, integers, slots
from evergym.envs.walker.body import VELOCITY_ITERATIONS
from evergym.envs.walker.fast import broadphase, contacts, manifold
from evergym.envs.walker.fast.contacts import ContactConstraint
from evergym.envs.walker.fast.dynamics import DT, integrate, material
from evergym.envs.walker.fast.geometry import SLOP, bounds_of
from evergym.envs.walker.fast.sweep import may_hit, pose_at, time_of_impact
from evergym.envs.walker.state import (
    MAX_TOUCHING,
    ContactImpulse,
    Frame,
    Part,
    Pose,
    Velocity,
    Walker,
)

_MAX_IMPACTS = 9  # for one contact in one step
_POSITION_ITERATIONS = 20
_PUSH_RATE, _ALLOWED_DEPTH = f32(0.75), f32(1.5 * SLOP)
_EPSILON = np.finfo(np.float32).eps
_STEP_END, _ROUNDING = f32(1 - 10 * _EPSILON), f32(4 * _EPSILON)


@inline
def _push_out(part: Part, index: int, touched: list[int], count: int, pose: Pose) -> Pose:
    for _ in range(_POSITION_ITERATIONS):
        deepest = ZERO
        for k in range(count):
            contact = part.contacts[touched[k]]
            for point in range(contact.points):
                pose, depth = contacts.solve_position(
                    contact.manifold, point > 0, pose, material(index), _PUSH_RATE
                )
                deepest = maximum(deepest, depth)
        if deepest <= _ALLOWED_DEPTH:
            break
    return pose


@inline
def _rebound(part: Part, index: int, touched: list[int], count: int, frame: Frame) -> Velocity:
    touches = slots(ContactConstraint, MAX_TOUCHING, ZERO)
    pushes = slots(ContactImpulse, MAX_TOUCHING, ZERO)
    for k in range(count):
        touches[k] = contacts.prepare(part.contacts[touched[k]].manifold, frame, material(index))
        clear(pushes, k)
    v, friction = part.velocity, material(index).friction
    for _ in range(VELOCITY_ITERATIONS):
        change = total = ZERO
        for k in range(count):
            before, two_points = pushes[k], touches[k].normal2.mass > 0
            pushes[k], v = contacts.solve_velocity(touches[k], before, v, friction, two_points)
            for old, new in ((before.first, pushes[k].first), (before.second, pushes[k].second)):
                change += abs(new.normal - old.normal) + abs(new.tangent - old.tangent)
                total += new.normal
        if change <= _ROUNDING * total:  # converged: further iterations only flip last bits
            break
    return v


@routine
def _sub_step(walker: Walker, index: int, hit: int, now: float, start: float) -> bool:
    """Handle an impact at time `now` of a sweep that began at `start`. False if nothing touches."""
    part, touched, count = walker.parts[index], integers(MAX_TOUCHING), 0
    pose = pose_at(part, (now - start) / (ONE - start))
    frame = Frame(pose.centre, cos_sin(pose.angle))
    bounds = bounds_of(index, frame)
    for turn in range(part.num_contacts, -1, -1):  # the hit first, then the rest, newest first
        k = hit if turn == part.num_contacts else turn
        if turn != hit:
            manifold.update(walker, index, part.contacts[k], frame, bounds)
            if part.contacts[k].points and count < MAX_TOUCHING:
                touched[count] = k
                count += 1
            if count == 0:
                return False

    pose = _push_out(part, index, touched, count, pose)
    frame = Frame(pose.centre, cos_sin(pose.angle))
    velocity = _rebound(part, index, touched, count, frame)
    part.swept_from, part.swept_from_rotation = pose, frame.rotation
    part.pose, part.velocity = integrate(pose, velocity, (ONE - now) * DT)
    part.rotation = cos_sin(part.pose.angle)
    broadphase.follow(part, index, bounds_of(index, frame), walker.course)
    return True


@inline
def resolve(walker: Walker, index: int) -> None:
    """Handle a part's impacts in this step, earliest first. Times are shares of the step."""
    part, start, moved = walker.parts[index], ZERO, True
    for k in range(part.num_contacts):
        part.contacts[k].impacts = 0
    while True:
        hit, now = -1, ONE
        for k in range(part.num_contacts - 1, -1, -1):
            contact = part.contacts[k]
            if contact.ignored or contact.impacts >= _MAX_IMPACTS:
                continue
            if moved:
                contact.impact_time = ONE
                if may_hit(contact.shape, part, index):
                    t = time_of_impact(contact.shape, part, index)
                    contact.impact_time = start + (ONE - start) * t
            if contact.impact_time < now:
                hit, now = k, contact.impact_time
        if now > _STEP_END:
            return
        part.contacts[hit].impacts += 1
        moved = _sub_step(walker, index, hit, now, start)
        if moved:
            start = now
        else:
            part.contacts[hit].ignored = 1
        manifold.list_touching(part)
