"""The one error type for bad input, and suggestions for misspelt names."""

import difflib
from collections.abc import Iterable


class EvergymError(ValueError):
    """Something the user can put right. The message is one line, and names the cause."""


def unknown_name_error(what: str, name: object, known: Iterable[str]) -> EvergymError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = {option.lower(): option for option in sorted(known)}
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1):
        return EvergymError(f"unknown {what} {name!r}; did you mean {names[nearest[0]]!r}?")
    if 0 < len(names) <= 40:
        return EvergymError(f"unknown {what} {name!r}; choose from {', '.join(names.values())}")
    return EvergymError(f"unknown {what} {name!r}")


def missing_extra_error(feature: str, extra: str) -> EvergymError:
    """Returns the error for a feature whose extra is not installed, with the command to run."""
    from evergym.core.install import extra_command  # here, to keep `import evergym` quick

    needs = "the box2d extra and a C++ compiler" if extra == "box2d" else f"the {extra} extra"
    return EvergymError(f"{feature} needs {needs}: run `{extra_command(extra)}`")
