"""Copies Box2D's state, stored impulses included, into the fast engine."""

import numpy as np

from evergym.envs.walker import body
from evergym.envs.walker.task import MAX_BOXES


def joint_stops(world):
    """Box2D hides its limit states. They are those of the angles at the start of the last step."""
    return [
        (joint.angle >= joint.upperLimit) - (joint.angle <= joint.lowerLimit)
        for joint in world.joints
    ]


def _bounds(corners):
    return tuple(np.min(corners, axis=0) - 0.01), tuple(np.max(corners, axis=0) + 0.01)


def _copy_shape(target, fixture, world, num_boxes):
    corners = np.array(fixture.shape.vertices)
    sides = np.roll(corners, -1, axis=0) - corners
    normals = sides[:, ::-1] * (1, -1) / np.hypot(*sides.T)[:, None]
    index = world.ground.index(fixture.body)
    target["index"] = index if index < num_boxes else index - num_boxes + MAX_BOXES
    target["count"], target["bounds"] = len(corners), _bounds(corners)
    target["corners"][: len(corners)] = list(map(tuple, corners))
    target["normals"][: len(corners)] = list(map(tuple, normals))


def copy_state(world, stops, state):
    for index, (source, part) in enumerate(zip(world.parts, state["parts"], strict=True)):
        part["pose"] = source.worldCenter.tuple, source.angle
        part["rotation"] = np.cos(source.angle), np.sin(source.angle)
        part["velocity"] = source.linearVelocity.tuple, source.angularVelocity
        part["bounds"] = _bounds([source.transform * c for c in body.OUTLINES[index].tolist()])
        contacts = [edge.contact for edge in source.contacts]  # oldest first
        part["num_contacts"] = len(contacts)
        for contact, target in zip(contacts, part["contacts"], strict=False):
            _copy_shape(target["shape"], contact.fixtureA, world, state["course"]["num_boxes"])
            target["points"] = contact.manifold.pointCount
            for name, point in zip(["first", "second"], contact.manifold.points, strict=False):
                target[f"{name}_name"] = point.id.key
                target["impulse"][name] = point.normalImpulse, point.tangentImpulse
    for source, joint, stop in zip(world.joints, state["joints"], stops, strict=True):
        pin, limit = source.GetReactionForce(1).tuple, source.GetReactionTorque(1)
        joint["impulse"], joint["stop"] = (pin, limit, source.GetMotorTorque(1)), stop
