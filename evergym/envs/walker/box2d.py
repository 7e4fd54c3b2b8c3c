"""The reference engine: the same walker, course and rules, with Box2D doing the physics."""

import math
import warnings
from typing import Any, NoReturn

import numpy as np

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import Lanes
from evergym.compiled.structs import view
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, Simulator
from evergym.envs.walker import body
from evergym.envs.walker.episode import after_physics, before_physics
from evergym.envs.walker.simulator import WalkerSimulator
from evergym.envs.walker.terrain import polygons

with warnings.catch_warnings():
    # Its SWIG types warn on import, and crash the interpreter where warnings are errors.
    warnings.simplefilter("ignore", DeprecationWarning)
    import Box2D

_WALKER_BITS, _GROUND_BITS = 2, 1


@kernel
def _apply_rules(address: int, lane: int, physics_done: bool) -> None:
    if physics_done:
        after_physics(view(Lanes, address), lane)
    else:
        before_physics(view(Lanes, address), lane)


class _Touches(Box2D.b2ContactListener):
    """Counts what each part touches. A hull that touches for only a sub-step has still fallen."""

    def __init__(self) -> None:
        super().__init__()
        self.counts, self.fell = [0] * body.PARTS, False

    def BeginContact(self, contact: Any) -> None:
        part = contact.fixtureB.userData
        self.counts[part] += 1
        self.fell |= part == body.HULL

    def EndContact(self, contact: Any) -> None:
        self.counts[contact.fixtureB.userData] -= 1


class World:
    """One episode's world. A reused one would order its contacts by what earlier episodes left."""

    def __init__(self, state: Any) -> None:
        self.touches = _Touches()
        self.world = Box2D.b2World(gravity=(0, -body.GRAVITY), contactListener=self.touches)
        line, *boxes = (polygon.tolist() for polygon in polygons(state["course"]))
        shapes = [Box2D.b2PolygonShape(vertices=box) for box in boxes]
        shapes += [Box2D.b2EdgeShape(vertices=line[i : i + 2]) for i in range(len(line) - 3)]
        self.ground = [self.world.CreateStaticBody() for _ in shapes]
        for holder, shape in zip(self.ground, shapes, strict=True):
            holder.CreateFixture(
                shape=shape, friction=body.GROUND_FRICTION, categoryBits=_GROUND_BITS
            )
        self.parts = [self._add_part(i, state["parts"][i]) for i in range(body.PARTS)]
        self.joints = [self._add_joint(i) for i in range(body.JOINTS)]

    def _add_part(self, index: int, state: Any) -> Any:
        (centre, angle), (velocity, _) = state["pose"].item(), state["velocity"].item()
        position = (centre - body.CENTRE[index]).tolist()  # the hull starts level
        part = self.world.CreateDynamicBody(position=position, angle=angle, linearVelocity=velocity)
        corners = body.OUTLINES[index].tolist()
        part.CreateFixture(
            shape=Box2D.b2PolygonShape(box=corners[2])
            if index
            else Box2D.b2PolygonShape(vertices=corners),
            density=body.DENSITY[index],
            friction=body.FRICTION[index],
            categoryBits=_WALKER_BITS,
            maskBits=_GROUND_BITS,
            userData=index,
        )
        return part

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

    def step(self, state: Any) -> None:
        for joint, motor in zip(self.joints, state["joints"]["motor"].tolist(), strict=True):
            joint.motorSpeed, joint.maxMotorTorque = motor
        self.world.Step(1 / body.FPS, body.VELOCITY_ITERATIONS, body.POSITION_ITERATIONS)
        parts, angles = state["parts"], [part.angle for part in self.parts]
        parts["pose"] = [(part.worldCenter.tuple, part.angle) for part in self.parts]
        parts["rotation"] = [(math.cos(angle), math.sin(angle)) for angle in angles]
        parts["velocity"] = [
            (part.linearVelocity.tuple, part.angularVelocity) for part in self.parts
        ]
        parts["touching"], state["fell"] = self.touches.counts, self.touches.fell


class Box2DSimulator(WalkerSimulator):
    step_address = None
    state = Simulator.state

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.worlds: dict[int, World] = {}

    def _step(self) -> None:
        for lane in np.flatnonzero(self.orders).tolist():
            _apply_rules(self.lanes.address, lane, False)
            if self.orders[lane] == RESET:
                self.worlds[lane] = World(self.states[lane])
            self.worlds[lane].step(self.states[lane])
            _apply_rules(self.lanes.address, lane, True)

    def __getstate__(self) -> NoReturn:
        raise EvergymError("a Box2D world cannot be copied or pickled; the fast engine's can")
