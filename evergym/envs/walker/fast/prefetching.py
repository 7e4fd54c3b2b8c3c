"""Fetches a walker into the CPU's cache ahead of its turn. A few thousand of them outgrow it."""

from typing import Any

from evergym.compiled.jit import inline
from evergym.compiled.structs import Struct, offset_by, prefetch
from evergym.envs.walker.body import HULL, NUM_PARTS
from evergym.envs.walker.course import Course, edges_between
from evergym.envs.walker.state import Contact, Part, Walker


def _bytes_before(struct: type[Struct], field: str) -> int:
    _, offset, *_ = struct.dtype.fields[field]  # type: ignore[index]
    return offset


_CACHE_LINE_BYTES = 64
_WALKER_HEADER_BYTES = _bytes_before(Walker, "parts")
_PART_HEADER_BYTES = _bytes_before(Part, "contacts")
_CONTACT_BYTES = Contact.dtype.itemsize
_BOX_ARRAY_BYTES = Course.dtype["left"].itemsize


@inline
def _prefetch_bytes(start: Any, num_bytes: int) -> None:
    for offset in range(0, num_bytes + _CACHE_LINE_BYTES, _CACHE_LINE_BYTES):
        prefetch(start, offset)


@inline
def prefetch_body(walker: Walker) -> None:
    """Start to fetch a walker's joints and parts, without their contacts."""
    _prefetch_bytes(walker, _WALKER_HEADER_BYTES)
    for part_index in range(NUM_PARTS):
        _prefetch_bytes(walker.parts[part_index], _PART_HEADER_BYTES)


@inline
def prefetch_surroundings(walker: Walker) -> None:
    """Start to fetch a walker's contacts, and the ground near it.

    Its body should have arrived, since that says what is near.
    """
    for part_index in range(NUM_PARTS):
        part = walker.parts[part_index]
        _prefetch_bytes(part.contacts[0], part.num_contacts * _CONTACT_BYTES)
    course = walker.course
    hull_x = walker.parts[HULL].pose.centre.x
    _prefetch_bytes(course.left, 2 * _BOX_ARRAY_BYTES)  # and `right`, which follows it
    edge = edges_between(hull_x, hull_x).start
    _prefetch_bytes(offset_by(course.x, edge), _CACHE_LINE_BYTES)
    _prefetch_bytes(offset_by(course.y, edge), _CACHE_LINE_BYTES)
    prefetch(course.top, _BOX_ARRAY_BYTES)  # `num_boxes`, which follows it
