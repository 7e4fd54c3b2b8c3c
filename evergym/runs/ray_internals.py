"""Every use of Ray's private API, for the things that its public API cannot do.

Ray reads most of its settings from the environment once, when it is imported or first used, and a
user's program may have done either already. It has no setting at all for one thing that a private
cluster needs. These names may change in any release, so pyproject.toml pins Ray's minor version.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from evergym.core.errors import missing_extra_error


def import_ray() -> Any:
    """Import Ray, or say how to install it."""
    try:
        import ray
    except ImportError:
        raise missing_extra_error("a cluster", "ray") from None
    return ray


@contextmanager
def environment_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and put back their earlier values afterwards."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def ray_settings(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and make Ray read its configuration and its token again.

    Enter before `ray.init`, and leave after `ray.shutdown`: Ray's threads use both in between.
    """
    core = import_ray()._raylet

    def read_again() -> None:
        core.Config.initialize("")
        core.AuthenticationTokenLoader.instance().reset_cache()

    try:
        with environment_variables(variables):
            read_again()
            yield
    finally:
        read_again()


@contextmanager
def private_nodes() -> Iterator[None]:
    """Make the nodes that start inside listen on 127.0.0.1 alone, and contact nobody."""
    internals = import_ray()._private
    switches = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        environment_variables(switches),
        _replaced(internals.ray_constants, "ENABLE_RAY_CLUSTER", False),
        # With the dashboard off, Ray still starts its process. With usage statistics off, that
        # still calls the cloud providers' metadata services. No setting stops it.
        _replaced(internals.node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def ignoring_uv_run() -> Iterator[None]:
    """Make `ray.init` do the same under `uv run` as without it.

    Ray would upload the working folder, and start each worker in a copy with a new virtual
    environment, which lacks whatever was installed by hand.
    """
    with _replaced(import_ray()._private.ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        yield


def find_head_address() -> str:
    """Return the address that "auto" stands for, or raise ConnectionError if there is none."""
    return str(import_ray()._private.services.get_ray_address_from_environment("auto", None))
