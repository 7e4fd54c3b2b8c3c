"""Keeps kernels' machine code on disk.

Numba's own cache misses edits to other modules, writes its index apart from its data, and raises
where no folder can be written. Here a kernel has one file for each tuple of argument types and
each CPU. The file starts with a checksum over the code and the kernel's fingerprint, so one that
is stale, cut short or damaged is never run: the kernel is compiled again, and replaces it.
"""

import functools
import hashlib
import os
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numba

from evergym.compiled.cpu import missing_fma_notice
from evergym.compiled.fingerprint import Fingerprint, hash_of
from evergym.compiled.numba_internals import target_cpu

_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 32
_MAX_UNUSED_SECONDS = 30 * 24 * 3600

# Numba compiles a callee once in a process, with the constants of that moment.
_first_compiled_as: dict[Callable[..., Any], str] = {}


class _Entry(NamedTuple):
    path: Path
    digest: str


class KernelCache:
    """The files of one kernel. It touches the disk only when the kernel is first needed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._awaited: dict[tuple[Any, ...], _Entry] = {}  # by the argument types being compiled

    def load(self, argument_types: tuple[Any, ...]) -> bytes | None:
        """Return the kernel's machine code, or None if it must be compiled."""
        if notice := missing_fma_notice():
            _announce_once(notice)
        source = Path(self._function.__code__.co_filename)
        fingerprint = Fingerprint(self._function, argument_types)
        config = numba.config
        build = target_cpu(), config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT
        variant = hash_of([str(source), sys.implementation.cache_tag, build, fingerprint.variant])
        name = f"{self._function.__name__.strip('<>')}-{variant[:16]}{_SUFFIX}"
        digest = hash_of([variant, fingerprint.digest])

        self._awaited.pop(argument_types, None)
        for folder in _folders(source):
            entry = _Entry(folder / name, digest)
            if (machine_code := _read(entry)) is not None:
                return machine_code
            if _make_writable(folder):
                _announce_once("compiling for this CPU; later starts skip this.")
                if _matches_compiled_callees(fingerprint):
                    self._awaited[argument_types] = entry
                return None
        _announce_once(
            "compiling for this CPU, as every start will: there is no folder to keep the result "
            "in. Set NUMBA_CACHE_DIR to a folder that you can write."
        )
        return None

    def save(self, argument_types: tuple[Any, ...], machine_code: bytes) -> None:
        """Keep newly compiled code. A failure costs only the time to compile it again."""
        entry = self._awaited.pop(argument_types, None)
        if entry is None:
            return
        try:
            _remove_unused(entry.path.parent)
            _write(entry, machine_code)
        except OSError as error:
            _announce_once(
                f"could not keep the compiled code ({error.strerror}), so the next start compiles "
                "again. Set NUMBA_CACHE_DIR to keep it in another folder."
            )


@functools.cache
def _announce_once(message: str) -> None:
    print(f"evergym: {message}", file=sys.stderr, flush=True)


def _matches_compiled_callees(fingerprint: Fingerprint) -> bool:
    """Return False if the program has changed a constant since a function was compiled with it."""
    matches = [
        _first_compiled_as.setdefault(function, contents) == contents
        for function, contents in fingerprint.functions.items()
    ]
    return all(matches)


def _folders(source: Path) -> Iterator[Path]:
    """Yield the folders that may hold the kernels of a source file, the best first."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "evergym-kernels")
    if os.path.isfile(source):  # noqa: PTH113
        yield source.parent / "__pycache__" / "evergym-kernels"
    with suppress(RuntimeError):  # the user has no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "evergym-kernels")
    if os.name == "posix":
        yield Path(os.environ.get("TMPDIR") or "/tmp", f"evergym-kernels-{os.geteuid()}")


def _is_protected(status: os.stat_result) -> bool:
    """Return whether only this user and root can write a file or a folder."""
    if os.name != "posix":  # Windows has no such owners and modes
        return True
    others_can_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    is_link = stat.S_ISLNK(status.st_mode)
    return status.st_uid in (0, os.geteuid()) and not others_can_write and not is_link


def _make_writable(folder: Path) -> bool:
    """Create a folder if need be, and return whether machine code can be kept in it."""
    try:
        folder.mkdir(0o755, parents=True, exist_ok=True)
        return _is_protected(folder.lstat()) and os.access(folder, os.W_OK | os.X_OK)
    except OSError:
        return False


def _open(path: str, flags: int) -> int:
    """Open a file but not a link. A new file is closed to others' writes, whatever the umask."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o644)


def _checksum(entry: _Entry, machine_code: bytes) -> bytes:
    return hashlib.sha256(entry.digest.encode() + machine_code).digest()


def _read(entry: _Entry) -> bytes | None:
    try:
        if not _is_protected(entry.path.parent.lstat()):
            return None
        with open(entry.path, "rb", opener=_open) as file:
            # The folder could have been swapped since it was checked; the open file cannot.
            if not _is_protected(os.fstat(file.fileno())):
                return None
            checksum = file.read(_CHECKSUM_BYTES)
            machine_code = file.read()
    except OSError:
        return None
    if checksum != _checksum(entry, machine_code):
        return None
    with suppress(OSError):  # the folder may be read-only
        os.utime(entry.path)  # so that `_remove_unused` spares it
    return machine_code


def _write(entry: _Entry, machine_code: bytes) -> None:
    # Several processes may compile the same kernel at once, so each has a draft of its own.
    draft = entry.path.with_name(f"draft-{uuid.uuid4().hex}{_SUFFIX}")
    try:
        with open(draft, "xb", opener=_open) as file:
            file.write(_checksum(entry, machine_code) + machine_code)
        draft.replace(entry.path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_unused(folder: Path) -> None:
    """Delete what renamed kernels, other installs and killed processes have left behind."""
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):  # another process was quicker
            if time.time() - path.stat().st_mtime > _MAX_UNUSED_SECONDS:
                path.unlink()
