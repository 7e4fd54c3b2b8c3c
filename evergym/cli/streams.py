"""Keeps printing from failing, whatever the output's encoding and whoever reads it."""

import codecs
import io
import os
import sys

_ERROR_HANDLER = "evergym.spell_out"
_SPELLINGS = {"±": "+/-", "→": "->", "×": "x", "–": "-", "…": "...", "θ": "theta"}


def _text_streams() -> list[io.TextIOWrapper]:
    """Stdout and stderr, unless they are absent or a caller has replaced them with buffers."""
    return [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """Replace the first character that could not be encoded."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if character in _SPELLINGS:
        return _SPELLINGS[character], error.start + 1
    if "\udc80" <= character <= "\udcff":  # a byte of a file's name, which is printed as it came
        return character.encode("ascii", "surrogateescape"), error.start + 1
    return character.encode("ascii", "backslashreplace").decode(), error.start + 1


def allow_any_encoding() -> None:
    """Make stdout and stderr spell out in ASCII the characters that their encoding lacks."""
    codecs.register_error(_ERROR_HANDLER, _spell_out)
    for stream in _text_streams():
        stream.reconfigure(errors=_ERROR_HANDLER)


def flush() -> None:
    """Write out what stdout and stderr still hold."""
    for stream in _text_streams():
        stream.flush()


def discard_output() -> None:
    """Send stdout and stderr to the null device, so that Python's flush at exit cannot fail."""
    null_device = os.open(os.devnull, os.O_WRONLY)
    for stream in _text_streams():
        os.dup2(null_device, stream.fileno())
    os.close(null_device)
