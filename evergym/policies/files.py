"""The policy files that a user's name for them stands for."""

import glob
from pathlib import Path

from evergym.core.errors import EvergymError
from evergym.core.family import BUNDLED

_SUFFIX = ".safetensors"


def is_bundled(name: str) -> bool:
    return name.partition(":")[0] == BUNDLED


def matching_paths(name: str) -> list[Path]:
    """The path itself if it exists, and otherwise those that match it as a pattern, in order."""
    path = Path(name).expanduser()
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207


def find_policies(name: str, role: str, bundle: Path | None) -> list[Path]:
    """`name` is a run, a file or a pattern of them; or "bundled", or "bundled:PATTERN"."""
    if is_bundled(name):
        pattern = name.partition(":")[2] or "default"
        own = sorted(bundle.glob(f"*{_SUFFIX}")) if bundle else []
        if not (files := [path for path in own if Path(path.stem).match(pattern)]):
            names = ", ".join(path.stem for path in own) or "none"
            raise EvergymError(f"{role} {name!r} matches no bundled policy; there are {names}")
        return files
    found = matching_paths(name)
    files = [own / "policies" / f"default{_SUFFIX}" if own.is_dir() else own for own in found]
    if not files or not all(own.is_file() for own in files):
        raise EvergymError(
            f"{role} {name!r} is not {BUNDLED}, a run with a policy, or a policy file"
        )
    return files
