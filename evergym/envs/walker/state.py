"""The structs that hold one walker and its course. Both engines fill them.

Checkpoints hold the names and order of the fields, so a change to either breaks saved runs.
"""

from typing import Annotated, NamedTuple

from evergym.compiled.simd import Real, Vec2
from evergym.compiled.structs import Double, Long, Struct
from evergym.envs.walker.body import NUM_JOINTS, NUM_PARTS
from evergym.envs.walker.course import Course

# Shapes near one part. At the most that a part may move in a step, a course has 18 under it.
MAX_CONTACTS = 24
MAX_TOUCHING = 8  # the hull, lying flat, touches 6 edges


class Pose(NamedTuple):
    """Where a part is: its centre of mass and its angle."""

    centre: Vec2
    angle: Real


class Transform(NamedTuple):
    """A pose with its angle as (cosine, sine), which takes a part's points into the world."""

    centre: Vec2
    rotation: Vec2


class Velocity(NamedTuple):
    """The velocity of a part's centre of mass, and of its angle."""

    linear: Vec2
    angular: Real


class AABB(NamedTuple):
    """An axis-aligned bounding box, by its lower left and upper right corners."""

    low: Vec2
    high: Vec2


class Manifold(NamedTuple):
    """A contact manifold: up to two points of one shape that touch the other's reference face.

    What belongs to the part is in the part's frame, and what belongs to the ground in the world's.
    """

    count: Real  # of points
    on_part: Real  # 1 if the reference face is the part's, 0 if it is the ground's
    normal: Vec2  # of the reference face
    face: Vec2  # a point on the reference face
    first: Vec2
    second: Vec2


class PointImpulse(NamedTuple):
    """The impulses accumulated at one contact point: non-penetration and friction."""

    normal: Real
    tangent: Real


class ContactImpulse(NamedTuple):
    """The impulses accumulated at a manifold's two points."""

    first: PointImpulse
    second: PointImpulse


class JointImpulse(NamedTuple):
    """The impulses accumulated by a joint's three constraints."""

    point: Vec2  # holds the two anchors together
    limit: Real
    motor: Real


class Motor(NamedTuple):
    """The speed that a joint's motor aims for, and the most torque that it may use."""

    speed: Real
    max_torque: Real


class Shape(Struct):
    """A piece of ground as a convex polygon: a box, or an edge with two corners and two faces."""

    index: int  # boxes, then edges: the order in which Box2D is given them
    count: int  # of corners
    bounds: AABB
    corners: Annotated[list[Vec2], 4]
    normals: Annotated[list[Vec2], 4]  # of the face from each corner to the next


class Contact(Struct):
    """A part and a shape that are near each other, touching or not."""

    shape: Shape
    points: int  # how many touch; with none, the manifold and impulse mean nothing
    manifold: Manifold
    impulse: ContactImpulse

    # Box2D's contact ids: which corners and faces made each point. A point that keeps its id keeps
    # its impulse.
    first_name: int
    second_name: int

    # For continuous collision, within one step.
    impacts: int  # sub-steps that this contact has caused
    ignored: int  # whether its last impact turned out not to touch
    impact_time: float  # as a fraction of the step


class Part(Struct):
    """One rigid body: the hull, a thigh or a shin."""

    pose: Pose
    rotation: Vec2  # the cosine and sine of the pose's angle
    velocity: Velocity
    touching: int  # how many shapes it touches

    # The rest is the fast engine's alone. A sweep is the motion from `swept_from` to `pose`.
    swept_from: Pose
    swept_from_rotation: Vec2
    bounds: AABB
    swept_bounds: AABB  # around both ends of the sweep
    loose_bounds: AABB  # Box2D's fat AABB
    touched: Annotated[list[int], MAX_TOUCHING]  # indices of the touching contacts, newest first
    num_contacts: int
    contacts: Annotated[list[Contact], MAX_CONTACTS]  # oldest first


class Joint(Struct):
    """A revolute joint: a hip or a knee."""

    motor: Motor
    impulse: JointImpulse
    stop: float  # the limit state: -1 at the lower limit, 1 at the upper, 0 between


class Walker(Struct):
    """The whole state of one lane."""

    potential: Double  # the shaping potential; the reward is its change
    total_reward: Double
    fell: Long  # whether the hull has touched the ground
    settled: int  # whether the position solver converged
    still_for: float  # seconds, towards sleep
    joints: Annotated[list[Joint], NUM_JOINTS]
    parts: Annotated[list[Part], NUM_PARTS]
    course: Course
