"""What checks are made of. A check is a function, and its docstring is its rule."""

import importlib
from types import ModuleType
from unittest import SkipTest


def require(condition: object, flaw: str) -> None:
    if not condition:
        raise AssertionError(flaw)


def skip_unless(condition: object, reason: str) -> None:
    if not condition:
        raise SkipTest(reason)  # pytest honours it too


def needs_sb3(module: str) -> ModuleType:
    try:
        return importlib.import_module(f"stable_baselines3.common.{module}")
    except ImportError:
        raise SkipTest("it needs the sb3 extra") from None
