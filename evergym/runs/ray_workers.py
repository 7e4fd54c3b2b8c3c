"""A Ray cluster as the workers. Each part is a Ray task, which Ray runs again if its node dies."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from pickle import PicklingError
from typing import Any, override

from evergym.core.errors import EvergymError
from evergym.rollout.workers import Workers
from evergym.runs.ray_internals import import_ray

_ANSWER_SECONDS = 30
_SURVEY_SECONDS = 5
_RETRIES = 10


def _release_finder() -> Callable[[], str]:
    """Make a function that names the version and source files of the evergym where it runs."""

    def release() -> str:  # nested, so that it is sent whole, to nodes that may lack evergym
        import hashlib
        import importlib.util

        spec = importlib.util.find_spec("evergym")
        if not (spec and spec.origin):
            return "no evergym"
        sources = sorted(Path(spec.origin).parent.rglob("*.py"), key=Path.as_posix)
        code = hashlib.sha256("".join(source.read_text("utf-8") for source in sources).encode())
        return f"evergym {metadata.version('evergym')} (code {code.hexdigest()[:8]})"

    return release


def _work[T](function: Callable[[Any, Any], T], shared: Any, part: Any) -> T:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    return function(shared, part)


def _on_nodes(node_ids: Sequence[str]) -> dict[str, str]:
    """Return the label selector that keeps a task to these nodes."""
    return {"ray.io/node-id": f"in({','.join(node_ids)})"}


class RayWorkers(Workers):
    """Sends work to the nodes of the cluster that this process has joined.

    A node gets none until it has shown that it runs the same evergym as the driver.
    """

    def __init__(self) -> None:
        self._ray = import_ray()
        self._find_release = _release_finder()
        self._driver_release = self._find_release()
        self._checked_ids: set[str] = set()
        self._task = self._ray.remote(num_cpus=1, max_retries=_RETRIES)(_work)
        self._survey()

    def _survey(self) -> None:
        """Count the CPUs of the living nodes, and check the nodes that are new."""
        nodes = [
            node
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        ]
        if not nodes:
            raise EvergymError("the Ray cluster has no CPUs")
        self._check_releases([node for node in nodes if node["NodeID"] not in self._checked_ids])
        self._num_cpus = sum(int(node["Resources"]["CPU"]) for node in nodes)
        self._living_ids = [node["NodeID"] for node in nodes]
        self._placed_task = self._task.options(label_selector=_on_nodes(self._living_ids))
        self._surveyed_at = time.monotonic()

    def _check_releases(self, nodes: Sequence[dict[str, Any]]) -> None:
        ray = self._ray
        ask = ray.remote(num_cpus=0)(self._find_release)
        answers = [
            ask.options(label_selector=_on_nodes([node["NodeID"]])).remote() for node in nodes
        ]
        for node, answer in zip(nodes, answers, strict=True):
            name = f"Ray node {node['NodeManagerAddress']}"
            try:
                release = ray.get(answer, timeout=_ANSWER_SECONDS)
            except ray.exceptions.RayError as error:
                raise EvergymError(f"{name} did not answer: {type(error).__name__}") from None
            if release != self._driver_release:
                raise EvergymError(f"{name} has {release}, and this is {self._driver_release}")
            self._checked_ids.add(node["NodeID"])

    @property
    @override
    def count(self) -> int:
        if time.monotonic() - self._surveyed_at > _SURVEY_SECONDS:
            self._survey()
        return self._num_cpus

    @override
    def map[T](
        self, function: Callable[[Any, Any], T], shared: Any, parts: Sequence[Any]
    ) -> Iterator[T]:
        ray = self._ray
        try:
            stored = ray.put(shared)  # it crosses to each node once
        except (TypeError, PicklingError) as error:
            cause = error.__cause__ or error  # Ray's own message is a report of many lines
            raise EvergymError(f"cannot send the work to the Ray cluster: {cause}") from None
        allowed_ids = set(self._living_ids)
        try:
            for result in [self._placed_task.remote(function, stored, part) for part in parts]:
                while not ray.wait([result], timeout=_SURVEY_SECONDS)[0]:
                    self._survey()
                    if allowed_ids.isdisjoint(self._living_ids):
                        raise EvergymError("every Ray node that had the work has died")
                yield ray.get(result)
        except ray.exceptions.RayTaskError as error:
            raise self._explain(error) from None
        except ray.exceptions.RayError as error:
            raise EvergymError(f"the Ray cluster failed: {error}") from None

    def _explain(self, task_error: Any) -> BaseException:
        """Choose what to raise for a task that failed. A bug keeps the worker's traceback."""
        cause = task_error.cause
        if isinstance(cause, self._ray.exceptions.RaySystemError):
            cause = cause.client_exc  # the worker could not unpickle the task's arguments
        if isinstance(cause, ModuleNotFoundError):
            return EvergymError(
                f"a Ray node has no module {cause.name!r}: install it on every node, "
                "or put it on PYTHONPATH there before Ray starts"
            )
        return cause if isinstance(cause, EvergymError) else task_error
