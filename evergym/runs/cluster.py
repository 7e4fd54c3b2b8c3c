"""A Ray cluster as the workers. Each part is a Ray task, which Ray runs again if its node dies."""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

from evergym.core.errors import EvergymError, missing_extra
from evergym.core.workers import Workers, using

_CONNECT_SECONDS, _ANSWER_SECONDS, _RECOUNT_SECONDS = 3, 30, 5
_RETRIES = 10
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\4"  # a head speaks gRPC
_LOOPBACK = "127.0.0.1:", "localhost:"
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}


def _ray() -> Any:
    try:
        import ray
    except ImportError:
        raise missing_extra("a cluster", "ray") from None
    return ray


@contextmanager
def private_nodes() -> Iterator[None]:
    """Nodes that start inside listen on 127.0.0.1 alone, and contact nobody."""
    internals = _ray()._private
    switches = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, switches),
        mock.patch.object(internals.ray_constants, "ENABLE_RAY_CLUSTER", False),
        # With the dashboard off, Ray still starts its process. With usage statistics off, that
        # still calls the cloud providers' metadata services. No setting stops it.
        mock.patch.object(internals.node.Node, "start_api_server"),
    ):
        yield


def _release_finder() -> Callable[[], str]:
    def release() -> str:  # nested, so that it is sent whole, to nodes that may lack evergym
        import hashlib
        import importlib.util

        spec = importlib.util.find_spec("evergym")
        if not (spec and spec.origin):
            return "no evergym"
        sources = sorted(Path(spec.origin).parent.rglob("*.py"), key=Path.as_posix)
        code = hashlib.sha256("".join(own.read_text("utf-8") for own in sources).encode())
        return f"evergym {metadata.version('evergym')} (code {code.hexdigest()[:8]})"

    return release


def _work[T](function: Callable[[Any, Any], T], shared: Any, part: Any) -> T:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    return function(shared, part)


class RayWorkers(Workers):
    """Work goes only to the nodes that have been found to run the same evergym."""

    def __init__(self) -> None:
        self._ray, self._release = _ray(), _release_finder()
        self._own, self._checked = self._release(), set[str]()
        self._task = self._ray.remote(num_cpus=1, max_retries=_RETRIES)(_work)
        self._survey()

    def _survey(self) -> None:
        ray = self._ray
        nodes = [own for own in ray.nodes() if own["Alive"] and own["Resources"].get("CPU", 0) >= 1]
        if not nodes:
            raise EvergymError("the Ray cluster has no CPUs")
        new = [node for node in nodes if node["NodeID"] not in self._checked]
        ask = ray.remote(num_cpus=0)(self._release)
        answers = [ask.options(label_selector=_on([node["NodeID"]])).remote() for node in new]
        for node, answer in zip(new, answers, strict=True):
            name = f"Ray node {node['NodeManagerAddress']}"
            try:
                found = ray.get(answer, timeout=_ANSWER_SECONDS)
            except ray.exceptions.RayError as error:
                raise EvergymError(f"{name} did not answer: {type(error).__name__}") from None
            if found != self._own:
                raise EvergymError(f"{name} has {found}, and this is {self._own}")
            self._checked.add(node["NodeID"])
        self._count = sum(int(node["Resources"]["CPU"]) for node in nodes)
        self._alive = [node["NodeID"] for node in nodes]
        self._placed = self._task.options(label_selector=_on(self._alive))
        self._surveyed = time.monotonic()

    @property
    def count(self) -> int:
        if time.monotonic() - self._surveyed > _RECOUNT_SECONDS:
            self._survey()
        return self._count

    def map[T](
        self, function: Callable[[Any, Any], T], shared: Any, parts: Sequence[Any]
    ) -> Iterator[T]:
        ray = self._ray
        stored = ray.put(shared)  # it crosses to each node once
        allowed = set(self._alive)
        try:
            for result in [self._placed.remote(function, stored, part) for part in parts]:
                while not ray.wait([result], timeout=_RECOUNT_SECONDS)[0]:
                    self._survey()
                    if allowed.isdisjoint(self._alive):
                        raise EvergymError("every Ray node that had the work has died")
                yield ray.get(result)
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, EvergymError) else error from None
        except ray.exceptions.RayError as error:
            raise EvergymError(f"the Ray cluster failed: {error}") from None


def _on(node_ids: Sequence[str]) -> dict[str, str]:
    return {"ray.io/node-id": f"in({','.join(node_ids)})"}


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise EvergymError(f"a Ray address is local, auto or HOST:PORT, not {address!r}")
    try:
        line = socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS)
    except OSError as error:
        raise EvergymError(f"no Ray cluster answers at {address}: {error}") from None
    with line, suppress(OSError):
        line.sendall(_HTTP2_GREETING)
        if line.recv(4, socket.MSG_WAITALL)[3:] == _HTTP2_SETTINGS:
            return
    raise EvergymError(f"what answers at {address} is not the head of a Ray cluster")


@contextmanager
def cluster(address: str = "local") -> Iterator[None]:
    """Inside, rollouts and tournaments run on a Ray cluster, with the same results as without.

    `address` is its head's HOST:PORT; "auto" for the one that this machine is in; or "local" to
    start a private one here.
    """
    ray = _ray()
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                if address == "local":
                    with private_nodes():
                        ray.init("local", include_dashboard=False, **_QUIET)
                else:
                    found = address if address != "auto" else _nearby_address()
                    _check_reachable(found)
                    # Ray would swap a loopback address for the machine's public one.
                    with private_nodes() if found.startswith(_LOOPBACK) else nullcontext():
                        ray.init(found, **_QUIET)
            except (ConnectionError, RuntimeError) as error:
                raise EvergymError(f"cannot join the Ray cluster at {address}: {error}") from None
        elif address != "auto":
            raise EvergymError("this process is in a Ray cluster already; use 'auto' for that one")
        with using(RayWorkers()):
            yield


def _nearby_address() -> str:
    return str(_ray()._private.services.get_ray_address_from_environment("auto", None))
