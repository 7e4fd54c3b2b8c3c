"""Other processes that take over the work of rollouts and tournaments, while they are in use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Workers(ABC):
    """A pool of processes, such as a Ray cluster's."""

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of parts that they can work on at once."""

    @abstractmethod
    def map[T](
        self, function: Callable[[Any, Any], T], shared: Any, parts: Sequence[Any]
    ) -> Iterator[T]:
        """Give `function(shared, part)` for each part, in order. A part may be worked on twice."""


_CURRENT: ContextVar[Workers | None] = ContextVar("workers", default=None)


def current_workers() -> Workers | None:
    """Give the workers that are in use, or None if work is done in this process."""
    return _CURRENT.get()


@contextmanager
def using_workers(workers: Workers | None) -> Iterator[None]:
    """Send the work of rollouts and tournaments to these workers, until the block ends."""
    with _CURRENT.set(workers):
        yield
