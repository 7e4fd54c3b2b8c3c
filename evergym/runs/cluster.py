"""Starts a private Ray cluster, or joins one that is running, for the length of a `with` block."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.rollout.workers import using_workers
from evergym.runs.ray_internals import (
    environment_variables,
    find_head_address,
    ignoring_uv_run,
    import_ray,
    private_nodes,
    ray_settings,
)
from evergym.runs.ray_workers import RayWorkers

_LOOPBACK = "127.0.0.1:", "localhost:"
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}

# Ray would try a silent address for minutes. With these it gives up after ten seconds.
_CONNECTION_LIMITS = {
    "RAY_gcs_server_port_wait_time_s": "1",  # in spite of its name, the number of attempts
    "RAY_gcs_rpc_server_connect_timeout_s": "2",  # for each of an attempt's two channels
    "RAY_py_gcs_connect_timeout_s": "5",  # for an attempt's first request
}


@contextmanager
def cluster(address: str = "local") -> Iterator[None]:
    """Run the rollouts and tournaments inside on a Ray cluster, with the same results as without.

    Args:
        address: The HOST:PORT of the cluster's head; "auto" for the cluster that this machine is
            in; or "local" to start a private one here.
    """
    connection: AbstractContextManager[None]
    if import_ray().is_initialized():
        if address != "auto":
            raise EvergymError("this process is in a Ray cluster already; use 'auto' for that one")
        connection = nullcontext()
    elif address == "local":
        connection = _private_cluster()
    else:
        connection = _running_cluster(address)
    with connection, using_workers(RayWorkers()):
        yield


@contextmanager
def _private_cluster() -> Iterator[None]:
    """Start a cluster on 127.0.0.1, with a token of its own that is written to no file."""
    ray = import_ray()
    security = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USE_TLS": "0",  # a real cluster's certificate need not name 127.0.0.1
    }
    # The workers inherit this, and so can import whatever the driver can.
    import_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    with ray_settings(security):
        try:
            with (
                private_nodes(),
                ignoring_uv_run(),
                environment_variables({"PYTHONPATH": import_path}),
            ):
                try:
                    ray.init("local", include_dashboard=False, **_QUIET)
                except Exception as error:  # Ray raises a bare one when a node is slow to start
                    raise EvergymError(f"cannot start a Ray cluster: {_one_line(error)}") from None
            yield
        finally:
            ray.shutdown(wait_for_processes=True)


@contextmanager
def _running_cluster(address: str) -> Iterator[None]:
    """Join a cluster, with the token and the TLS settings that Ray finds for this user."""
    limits = {name: os.environ.get(name, value) for name, value in _CONNECTION_LIMITS.items()}
    head = _head_address(address)
    with ray_settings(limits):
        try:
            _join(head)
            yield
        finally:
            import_ray().shutdown()


def _head_address(address: str) -> str:
    """Return the checked HOST:PORT that an address stands for."""
    if address == "auto":
        try:
            address = find_head_address()
        except ConnectionError:
            raise EvergymError(
                "no Ray cluster is running on this machine; use 'local' to start a private one"
            ) from None
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise EvergymError(f"a Ray address is local, auto or HOST:PORT, not {address!r}")
    return address


def _join(head: str) -> None:
    ray = import_ray()
    try:
        # Ray would swap a loopback address for the machine's public one.
        with private_nodes() if head.startswith(_LOOPBACK) else nullcontext(), ignoring_uv_run():
            ray.init(head, **_QUIET)
    except ray.exceptions.AuthenticationError as error:
        raise EvergymError(f"cannot join the Ray cluster at {head}: {_one_line(error)}") from None
    except ConnectionError:
        raise EvergymError(
            f"no Ray cluster answers at {head}: check the address, that this machine is one of "
            "its nodes, and that RAY_USE_TLS and the certificates agree with the head's"
        ) from None
    except (RuntimeError, ValueError) as error:  # such as another version of Ray or of Python
        raise EvergymError(f"cannot join the Ray cluster at {head}: {_one_line(error)}") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
