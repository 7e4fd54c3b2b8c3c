"""The structs that hold one walker and its course. Both engines fill them."""

from typing import Annotated, NamedTuple

from evergym.compiled.simd import Real, Vec2
from evergym.compiled.structs import Bits64, Double, Long, Struct
from evergym.envs.walker.body import JOINTS, PARTS
from evergym.envs.walker.task import MAX_BOXES, POINTS

# Shapes near one part. At the most that a part may move in a step, a course has 18 under it.
MAX_CONTACTS = 24
MAX_TOUCHING = 8  # the hull, lying flat, touches 6 edges


class Range(Struct):
    low: Double
    high: Double


class Course(Struct):
    """A line of points, and upright boxes. In metres."""

    x: Annotated[list[float], POINTS]
    y: Annotated[list[float], POINTS]
    left: Annotated[list[float], MAX_BOXES]
    right: Annotated[list[float], MAX_BOXES]
    bottom: Annotated[list[float], MAX_BOXES]
    top: Annotated[list[float], MAX_BOXES]
    num_boxes: int
    stream: Annotated[list[Bits64], 1]  # the layout's random numbers
    # What lies before the finish line, in segments.
    gaps: Range
    stumps: Range
    stairs: Range
    most_steps: Double


class Pose(NamedTuple):
    centre: Vec2  # of mass
    angle: Real


class Frame(NamedTuple):
    centre: Vec2
    rotation: Vec2  # cosine and sine


class Velocity(NamedTuple):
    linear: Vec2
    angular: Real


class Bounds(NamedTuple):
    low: Vec2
    high: Vec2


class Manifold(NamedTuple):
    """Up to two points of one shape that touch a face of the other.

    What belongs to the part is in the part's frame, and what belongs to the ground in the world's.
    """

    count: Real
    on_part: Real  # 1 if the face is the part's, 0 if it is the ground's
    normal: Vec2
    face: Vec2  # a point on the face
    first: Vec2
    second: Vec2


class PointImpulse(NamedTuple):
    normal: Real
    tangent: Real


class ContactImpulse(NamedTuple):
    first: PointImpulse
    second: PointImpulse


class JointImpulse(NamedTuple):
    point: Vec2
    limit: Real
    motor: Real


class Motor(NamedTuple):
    speed: Real
    max_torque: Real


class Shape(Struct):
    """A piece of ground as a convex polygon: a box, or an edge with two corners and two faces."""

    index: int  # boxes, then edges: the order in which Box2D is given them
    count: int
    bounds: Bounds
    corners: Annotated[list[Vec2], 4]
    normals: Annotated[list[Vec2], 4]


class Contact(Struct):
    """A part and a shape that are near each other, touching or not."""

    shape: Shape
    points: int  # with none, the manifold and impulse mean nothing
    manifold: Manifold
    impulse: ContactImpulse
    # Which corners and faces made each point. A point that keeps its name keeps its impulse.
    first_name: int
    second_name: int
    # For continuous collision, within one step.
    impacts: int
    ignored: int
    impact_time: float


class Part(Struct):
    pose: Pose
    rotation: Vec2
    velocity: Velocity
    touching: int  # shapes that it touches
    # The rest is the fast engine's alone.
    swept_from: Pose
    swept_from_rotation: Vec2
    bounds: Bounds
    swept_bounds: Bounds
    loose_bounds: Bounds
    touched: Annotated[list[int], MAX_TOUCHING]  # the touching contacts, newest first
    num_contacts: int
    contacts: Annotated[list[Contact], MAX_CONTACTS]  # oldest first


class Joint(Struct):
    motor: Motor
    impulse: JointImpulse
    stop: float  # -1 at the lower limit, 1 at the upper, 0 between


class Walker(Struct):
    potential: Double  # the reward is its change
    total_reward: Double
    fell: Long
    settled: int  # whether the position solver finished early
    still_for: float  # seconds
    joints: Annotated[list[Joint], JOINTS]
    parts: Annotated[list[Part], PARTS]
    course: Course
