"""What checks are made of.

A check is a function of its subject. Its name is the check's, and its docstring is the rule that
users see. It raises if the rule is broken, and may return a remark.
"""

import importlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from unittest import SkipTest


def require(condition: object, flaw: str) -> None:
    """Fail the check with the message `flaw`, unless the condition holds."""
    if not condition:
        raise AssertionError(flaw)


def skip_unless(condition: object, reason: str) -> None:
    """Skip the check, unless the condition holds."""
    if not condition:
        raise SkipTest(reason)  # pytest honours it too


def import_sb3_or_skip(module: str) -> ModuleType:
    """Import a module of `stable_baselines3.common`, or skip the check if it is not installed."""
    try:
        return importlib.import_module(f"stable_baselines3.common.{module}")
    except ImportError:
        raise SkipTest("it needs the sb3 extra") from None


@contextmanager
def recording_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect the warnings of a library's checker, in place of showing or raising them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield caught


def warnings_as_remark(caught: Sequence[warnings.WarningMessage]) -> str:
    """Join the messages of some warnings in one line, without repeats."""
    messages = [" ".join(str(warning.message).split()) for warning in caught]
    return "; ".join(dict.fromkeys(messages))
