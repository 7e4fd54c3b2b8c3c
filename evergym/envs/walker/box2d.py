"""The reference engine: the same walker, course and rules, with Box2D doing the physics."""

import math
import warnings
from itertools import pairwise
from typing import Any, NoReturn, override

import numpy as np

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import Lanes
from evergym.compiled.structs import view
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET
from evergym.envs.walker import body
from evergym.envs.walker.base import WalkerSimulator
from evergym.envs.walker.course import box_polygons, ground_line
from evergym.envs.walker.episode import after_physics, before_physics
from evergym.envs.walker.task import WalkerTask

with warnings.catch_warnings():
    # Its SWIG types warn on import, and crash the interpreter where warnings are errors.
    warnings.simplefilter("ignore", DeprecationWarning)
    import Box2D

# Collision filtering: the walker's parts collide with the ground, and not with each other.
_GROUND_CATEGORY = 1
_WALKER_CATEGORY = 2


@kernel
def _apply_rules(lanes_address: int, lane: int, is_after_physics: bool) -> None:
    if is_after_physics:
        after_physics(view(Lanes, lanes_address), lane)
    else:
        before_physics(view(Lanes, lanes_address), lane)


class _ContactListener(Box2D.b2ContactListener):
    """Counts what each part touches. A hull that touches for only a sub-step has still fallen."""

    def __init__(self) -> None:
        super().__init__()
        self.num_touching = [0] * body.NUM_PARTS
        self.has_fallen = False

    def BeginContact(self, contact: Any) -> None:
        part_index = contact.fixtureB.userData
        self.num_touching[part_index] += 1
        if part_index == body.HULL:
            self.has_fallen = True

    def EndContact(self, contact: Any) -> None:
        part_index = contact.fixtureB.userData
        self.num_touching[part_index] -= 1


class World:
    """One episode's Box2D world, built from a `Walker` struct that has just been reset.

    A reused world would order its contacts by what earlier episodes left in it.
    """

    def __init__(self, walker: Any) -> None:
        self.listener = _ContactListener()
        self.world = Box2D.b2World(gravity=(0, -body.GRAVITY), contactListener=self.listener)
        self.ground = self._add_ground(walker["course"])
        self.parts = [self._add_part(index, part) for index, part in enumerate(walker["parts"])]
        self.joints = [self._add_joint(index) for index in range(body.NUM_JOINTS)]

    def _add_ground(self, course: np.ndarray) -> list[Any]:
        """Add a static body for each box, and then one for each edge."""
        boxes = [Box2D.b2PolygonShape(vertices=box) for box in box_polygons(course).tolist()]
        points = ground_line(course).tolist()
        edges = [Box2D.b2EdgeShape(vertices=[start, end]) for start, end in pairwise(points)]
        static_bodies = []
        for shape in boxes + edges:
            static_body = self.world.CreateStaticBody()
            static_body.CreateFixture(
                shape=shape, friction=body.GROUND_FRICTION, categoryBits=_GROUND_CATEGORY
            )
            static_bodies.append(static_body)
        return static_bodies

    def _add_part(self, index: int, part: Any) -> Any:
        centre, angle = part["pose"].item()
        velocity, _ = part["velocity"].item()
        position = (centre - body.LOCAL_CENTRE[index]).tolist()  # the hull starts level
        dynamic_body = self.world.CreateDynamicBody(
            position=position, angle=angle, linearVelocity=velocity
        )
        vertices = body.VERTICES[index]
        if index == body.HULL:
            shape = Box2D.b2PolygonShape(vertices=vertices.tolist())
        else:
            half_extents = vertices.max(axis=0)
            shape = Box2D.b2PolygonShape(box=half_extents.tolist())
        dynamic_body.CreateFixture(
            shape=shape,
            density=body.DENSITY[index],
            friction=body.FRICTION[index],
            categoryBits=_WALKER_CATEGORY,
            maskBits=_GROUND_CATEGORY,
            userData=index,
        )
        return dynamic_body

    def _add_joint(self, index: int) -> Any:
        return self.world.CreateRevoluteJoint(
            bodyA=self.parts[body.PARENT[index]],
            bodyB=self.parts[index + 1],
            localAnchorA=body.PARENT_ANCHOR[index].tolist(),
            localAnchorB=body.CHILD_ANCHOR[index].tolist(),
            referenceAngle=float(body.REFERENCE_ANGLE[index]),
            lowerAngle=float(body.LOWER_LIMIT[index]),
            upperAngle=float(body.UPPER_LIMIT[index]),
            enableLimit=True,
            enableMotor=True,
        )

    def step(self, walker: Any) -> None:
        """Take one step with the motors that a `Walker` struct holds, and write back the result."""
        for joint, motor in zip(self.joints, walker["joints"]["motor"].tolist(), strict=True):
            joint.motorSpeed, joint.maxMotorTorque = motor
        self.world.Step(1 / body.FPS, body.VELOCITY_ITERATIONS, body.POSITION_ITERATIONS)

        parts = walker["parts"]
        angles = [part.angle for part in self.parts]
        parts["pose"] = [(part.worldCenter.tuple, part.angle) for part in self.parts]
        parts["rotation"] = [(math.cos(angle), math.sin(angle)) for angle in angles]
        parts["velocity"] = [
            (part.linearVelocity.tuple, part.angularVelocity) for part in self.parts
        ]
        parts["touching"] = self.listener.num_touching
        walker["fell"] = self.listener.has_fallen


class Box2DSimulator(WalkerSimulator):
    """Steps each walker in a Box2D world of its own, from Python."""

    step_address = None  # there is no compiled step for a rollout to call

    def __init__(
        self, num_lanes: int, task: WalkerTask, max_steps: int | None, num_threads: int
    ) -> None:
        super().__init__(num_lanes, task, max_steps, num_threads)
        self.worlds: dict[int, World] = {}  # by lane

    @override
    def _step(self) -> None:
        for lane in np.flatnonzero(self.orders).tolist():  # those not on hold
            _apply_rules(self.lanes.address, lane, False)
            if self.orders[lane] == RESET:
                self.worlds[lane] = World(self.states[lane])
            self.worlds[lane].step(self.states[lane])
            _apply_rules(self.lanes.address, lane, True)

    @override
    def state(self) -> None:
        """Return None: Box2D hides part of its state, so running episodes cannot be saved."""

    @override
    def __getstate__(self) -> NoReturn:
        raise EvergymError("a Box2D world cannot be copied or pickled; the fast engine's can")
