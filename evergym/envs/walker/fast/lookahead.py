"""Fetches a walker into the cache ahead of its turn. A few thousand of them outgrow it."""

from typing import Any

from evergym.compiled.jit import inline
from evergym.compiled.structs import offset_by, prefetch
from evergym.envs.walker.body import HULL, PARTS
from evergym.envs.walker.state import Contact, Part, Walker
from evergym.envs.walker.terrain import edges_between

_LINE = 64  # bytes
_HEAD, _PART_HEAD = Walker.dtype.fields["parts"][1], Part.dtype.fields["contacts"][1]  # type: ignore[index]
_CONTACT = Contact.dtype.itemsize
_BOXES = Walker.dtype["course"]["left"].itemsize


@inline
def _fetch(start: Any, size: int) -> None:
    for offset in range(0, size + _LINE, _LINE):
        prefetch(start, offset)


@inline
def fetch_body(walker: Walker) -> None:
    _fetch(walker, _HEAD)
    for index in range(PARTS):
        _fetch(walker.parts[index], _PART_HEAD)


@inline
def fetch_surroundings(walker: Walker) -> None:
    """Its body must have arrived, since that says what is near."""
    for index in range(PARTS):
        part = walker.parts[index]
        _fetch(part.contacts[0], part.num_contacts * _CONTACT)
    course, x = walker.course, walker.parts[HULL].pose.centre.x
    _fetch(course.left, 2 * _BOXES)  # and right
    edge = edges_between(x, x).start
    _fetch(offset_by(course.x, edge), _LINE)
    _fetch(offset_by(course.y, edge), _LINE)
    prefetch(course.top, _BOXES)  # the count of boxes
