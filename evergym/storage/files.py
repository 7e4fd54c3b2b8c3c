"""Writes files atomically, so that a crash or a full disk never leaves half of one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evergym.core.errors import EvergymError


@contextmanager
def naming_file_in_errors(path: Path) -> Iterator[None]:
    """Add the path to any `OSError` from the block. A full disk's error would name no file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"{error.strerror}, so it could not write", str(path)) from None


@contextmanager
def atomic_replacement(path: Path, spare: Path | None = None) -> Iterator[Path]:
    """Yield the path of a draft to write, which replaces `path` once it is whole and on disk.

    Args:
        path: The file to create or replace.
        spare: Where to keep the file that was at `path`, if it should be kept.
    """
    draft = path.with_name(f".{path.stem}.partial{path.suffix}")
    with naming_file_in_errors(path):
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if spare and path.exists():
                path.replace(spare)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, spare: Path | None = None) -> None:
    """Write bytes to a file through `atomic_replacement`, which describes `spare`."""
    with atomic_replacement(path, spare) as draft:
        draft.write_bytes(content)


def check_suffix(path: Path, allowed: Sequence[str]) -> str:
    """Return a path's suffix in lower case, or raise `EvergymError` if it is not allowed."""
    suffix = path.suffix.lower()
    if suffix not in allowed:
        raise EvergymError(f"{path} must end in {' or '.join(allowed)}")
    return suffix
