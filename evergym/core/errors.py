"""The one error type for bad input, and the errors that many modules raise."""

import difflib
from collections.abc import Iterable

_MAX_NAMES_LISTED = 40


class EvergymError(ValueError):
    """Reports something that the user can put right, in one line that names the cause."""


def unknown_name_error(what: str, name: object, known: Iterable[str]) -> EvergymError:
    """Return the error for an unknown name. It suggests the nearest known one, or lists them all.

    Args:
        what: What the name should stand for, such as "algorithm".
        name: The name that the user gave.
        known: The names that would have been accepted.
    """
    by_lower_case = {option.lower(): option for option in sorted(known)}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        suggestion = by_lower_case[nearest[0]]
        return EvergymError(f"unknown {what} {name!r}; did you mean {suggestion!r}?")
    if 0 < len(by_lower_case) <= _MAX_NAMES_LISTED:
        choices = ", ".join(by_lower_case.values())
        return EvergymError(f"unknown {what} {name!r}; choose from {choices}")
    return EvergymError(f"unknown {what} {name!r}")


def missing_extra_error(feature: str, extra: str) -> EvergymError:
    """Return the error for a feature whose extra is not installed, with the command to run."""
    from evergym.core.install import extra_command  # here, to keep `import evergym` quick

    needs = "the box2d extra and a C++ compiler" if extra == "box2d" else f"the {extra} extra"
    return EvergymError(f"{feature} needs {needs}: run `{extra_command(extra)}`")
