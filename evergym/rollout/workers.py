"""Other processes that take over the work of rollouts and tournaments, while they are in use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Workers(ABC):
    @property
    @abstractmethod
    def count(self) -> int:
        """How many parts they can work on at once."""

    @abstractmethod
    def map[T](
        self, function: Callable[[Any, Any], T], shared: Any, parts: Sequence[Any]
    ) -> Iterator[T]:
        """`function(shared, part)` for each part, in order. A part may be worked on twice."""


_CURRENT: ContextVar[Workers | None] = ContextVar("workers", default=None)
current_workers = _CURRENT.get


@contextmanager
def using_workers(workers: Workers | None) -> Iterator[None]:
    token = _CURRENT.set(workers)
    try:
        yield
    finally:
        _CURRENT.reset(token)
