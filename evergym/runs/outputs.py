"""Keeps a command's output from replacing a run's own file, or one of the command's inputs."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from evergym.core.errors import EvergymError
from evergym.runs.folder import RunFolder
from evergym.storage.files import check_suffix


def is_same_file(first: str | PathLike[str], second: str | PathLike[str]) -> bool:
    """Whether two paths lead to one place, through any links. Neither has to exist."""
    first, second = (os.path.realpath(Path(path).expanduser()) for path in (first, second))
    try:
        return Path(first).samefile(second)
    except OSError:
        return first == second


def check_outside_runs(path: Path) -> None:
    """Refuse a path that is one of any run's own files, or is inside one of its own folders."""
    resolved = path.resolve()
    for place in resolved, *resolved.parents:
        folder = RunFolder(place.parent)
        if folder.holds_run() and any(
            is_same_file(place, entry) for entry in (folder.manifest, *folder.entries)
        ):
            raise EvergymError(f"{path} belongs to the run in {folder.path}; choose another path")


def output_file(
    out: str | PathLike[str], suffixes: Sequence[str], inputs: Iterable[object] = ()
) -> Path:
    """Check where a command is to write. Those of `inputs` that are paths must be left alone."""
    path = Path(out).expanduser()
    check_suffix(path, suffixes)
    check_outside_runs(path)
    for name in inputs:
        if isinstance(name, str | PathLike) and path.exists() and is_same_file(path, name):
            raise EvergymError(f"{path} is one of the command's inputs; choose another path")
    return path
