"""Atomic writes, and nested data with arrays in one safetensors file. Nothing is pickled."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evergym.core.errors import EvergymError


@contextmanager
def naming_file_in_errors(path: Path) -> Iterator[None]:
    """Names the file in an error, which a full disk's does not."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"{error.strerror}, so it could not write", str(path)) from None


@contextmanager
def atomic_replacement(path: Path, spare: Path | None = None) -> Iterator[Path]:
    """Gives a draft to write. It takes the place of `path` only once it is whole and on disk.

    What was there becomes `spare`.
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
    with atomic_replacement(path, spare) as draft:
        draft.write_bytes(content)


def check_suffix(path: Path, allowed: Sequence[str]) -> str:
    if (suffix := path.suffix.lower()) not in allowed:
        raise EvergymError(f"{path} must end in {' or '.join(allowed)}")
    return suffix
