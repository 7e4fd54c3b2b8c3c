"""Finds the policy files that a user means by a run, a path, a pattern or "bundled"."""

import glob
from pathlib import Path

from evergym.core.errors import EvergymError
from evergym.core.family import BUNDLED

_SUFFIX = ".safetensors"


def is_bundled(name: str) -> bool:
    """Return whether a name asks for bundled policies, as "bundled" or "bundled:PATTERN"."""
    prefix, _, _ = name.partition(":")
    return prefix == BUNDLED


def matching_paths(name: str) -> list[Path]:
    """Return the path itself if it exists, or else the sorted paths that match it as a pattern."""
    path = Path(name).expanduser()
    if path.exists():
        return [path]
    return sorted(Path(match) for match in glob.glob(str(path)))  # noqa: PTH207


def find_policies(name: str, role: str, bundle: Path | None) -> list[Path]:
    """Return the policy files that a name stands for, or raise `EvergymError` if there are none.

    Args:
        name: A run, a policy file or a pattern of them; or "bundled", or "bundled:PATTERN". A run
            stands for its default policy.
        role: What the error calls the policy, such as "opponent".
        bundle: The environment's folder of bundled policies, if it has one.
    """
    if is_bundled(name):
        return _find_bundled(name, role, bundle)
    files = [_policy_file(path) for path in matching_paths(name)]
    if not files or not all(file.is_file() for file in files):
        raise EvergymError(
            f"{role} {name!r} is not {BUNDLED}, a run with a policy, or a policy file"
        )
    return files


def _find_bundled(name: str, role: str, bundle: Path | None) -> list[Path]:
    _, _, pattern = name.partition(":")
    available = sorted(bundle.glob(f"*{_SUFFIX}")) if bundle else []
    files = [path for path in available if Path(path.stem).match(pattern or "default")]
    if not files:
        names = ", ".join(path.stem for path in available) or "none"
        raise EvergymError(f"{role} {name!r} matches no bundled policy; there are {names}")
    return files


def _policy_file(path: Path) -> Path:
    """Return the default policy's file if the path is a run's folder, or else the path itself."""
    if path.is_dir():
        return path / "policies" / f"default{_SUFFIX}"
    return path
