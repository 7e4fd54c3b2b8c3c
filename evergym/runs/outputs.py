"""Keeps a command's output from replacing a run's own file, or one of the command's inputs."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from evergym.core.errors import EvergymError
from evergym.runs.folder import RunFolder
from evergym.storage.files import check_suffix


def is_same_file(first: str | PathLike[str], second: str | PathLike[str]) -> bool:
    """Return whether two paths lead to one place, through any links. Neither has to exist."""
    first = os.path.realpath(Path(first).expanduser())
    second = os.path.realpath(Path(second).expanduser())
    try:
        return Path(first).samefile(second)
    except OSError:
        return first == second


def check_outside_runs(path: Path) -> None:
    """Refuse a path that is one of any run's own files, or is inside one of its own folders."""
    resolved = path.resolve()
    for ancestor in (resolved, *resolved.parents):
        folder = RunFolder(ancestor.parent)
        if not folder.holds_run():
            continue
        if any(is_same_file(ancestor, entry) for entry in (folder.manifest, *folder.entries)):
            raise EvergymError(f"{path} belongs to the run in {folder.path}; choose another path")


def output_file(
    out: str | PathLike[str], suffixes: Sequence[str], inputs: Iterable[object] = ()
) -> Path:
    """Check where a command is to write, and return the path.

    Args:
        out: The path that the user gave.
        suffixes: The suffixes that it may have.
        inputs: What the command reads. Those that are paths must not be overwritten.
    """
    path = Path(out).expanduser()
    check_suffix(path, suffixes)
    check_outside_runs(path)
    for source in inputs:
        if isinstance(source, str | PathLike) and path.exists() and is_same_file(path, source):
            raise EvergymError(f"{path} is one of the command's inputs; choose another path")
    return path
