"""Copies Box2D's state, stored impulses included, into the fast engine."""

import numpy as np

from evergym.envs.walker import body
from evergym.envs.walker.dimensions import MAX_BOXES

POLYGON_RADIUS = 0.01  # the skin around each of Box2D's shapes


def joint_limit_states(world):
    """Return the limit states that the next step will use, and leave behind.

    Box2D hides them, so they are worked out from the joints' angles before that step.
    """
    return [
        (joint.angle >= joint.upperLimit) - (joint.angle <= joint.lowerLimit)
        for joint in world.joints
    ]


def _aabb(corners):
    low = np.min(corners, axis=0) - POLYGON_RADIUS
    high = np.max(corners, axis=0) + POLYGON_RADIUS
    return tuple(low), tuple(high)


def _copy_shape(target, fixture, world, num_boxes):
    corners = np.array(fixture.shape.vertices)
    sides = np.roll(corners, -1, axis=0) - corners
    normals = sides[:, ::-1] * (1, -1) / np.hypot(*sides.T)[:, None]
    index = world.ground.index(fixture.body)
    target["index"] = index if index < num_boxes else index - num_boxes + MAX_BOXES
    target["count"] = len(corners)
    target["bounds"] = _aabb(corners)
    target["corners"][: len(corners)] = list(map(tuple, corners))
    target["normals"][: len(corners)] = list(map(tuple, normals))


def copy_state(world, limit_states, state):
    """Overwrite the parts, contacts and joints of a `Walker` struct with a Box2D world's."""
    for index, (source, part) in enumerate(zip(world.parts, state["parts"], strict=True)):
        part["pose"] = source.worldCenter.tuple, source.angle
        part["rotation"] = np.cos(source.angle), np.sin(source.angle)
        part["velocity"] = source.linearVelocity.tuple, source.angularVelocity
        vertices = body.VERTICES[index].tolist()
        part["bounds"] = _aabb([source.transform * vertex for vertex in vertices])
        contacts = [edge.contact for edge in source.contacts]  # oldest first
        part["num_contacts"] = len(contacts)
        for contact, target in zip(contacts, part["contacts"], strict=False):
            _copy_shape(target["shape"], contact.fixtureA, world, state["course"]["num_boxes"])
            target["points"] = contact.manifold.pointCount
            for name, point in zip(["first", "second"], contact.manifold.points, strict=False):
                target[f"{name}_name"] = point.id.key
                target["impulse"][name] = point.normalImpulse, point.tangentImpulse
    for source, joint, limit_state in zip(world.joints, state["joints"], limit_states, strict=True):
        # With an inverse time step of 1, Box2D's forces and torques are its stored impulses.
        point = source.GetReactionForce(1).tuple
        joint["impulse"] = point, source.GetReactionTorque(1), source.GetMotorTorque(1)
        joint["stop"] = limit_state
