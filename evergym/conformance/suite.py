"""Picks the checks for a name, and runs them."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import Any, Literal, NamedTuple
from unittest import SkipTest

import gymnasium as gym

from evergym.conformance import algorithms, environments
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.registry import plugins
from evergym.registry.environments import environment, full_id


@dataclass(frozen=True)
class Check:
    """Call it to run it. A broken rule raises, and one that does not apply raises `SkipTest`."""

    function: Callable[[Any], str | None]
    subject: Any

    def __call__(self) -> str:
        return self.function(self.subject) or ""

    def __str__(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def rule(self) -> str:
        return str(self.function.__doc__)


class Finding(NamedTuple):
    check: Check
    verdict: Literal["passed", "skipped", "FAILED"]
    detail: str


def checks(name: str, env: str | None = None, **settings: Any) -> list[Check]:
    """Those of an environment's id, or of an algorithm on `env`. None of them has run yet.

    `settings` are the environment's options, or those of `evergym.train`.
    """
    if name in plugins.entries("algorithms"):
        trained = algorithms.Subject(name, env, settings)
        return [Check(own, trained) for own in algorithms.ALL]
    try:
        env_id = full_id(name)
    except EvergymError:
        if ":" in name:
            raise
        ids = [own.removeprefix("evergym/") for own in gym.registry]
        raise unknown_name_error(
            "environment or algorithm", name, [*ids, *plugins.entries("algorithms")]
        ) from None
    if env:
        raise EvergymError(f"env is for an algorithm, and {name} is an environment")
    environment(env_id, **settings)
    made, is_ours = environments.Subject(env_id, settings), env_id in plugins.families()
    return [
        Check(own, made) for own in environments.FOR_ANY_ID + environments.FOR_FAMILIES * is_ours
    ]


def check(name: str, env: str | None = None, **settings: Any) -> Iterator[Finding]:
    """Runs `checks` one by one, and gives what each finds."""
    found = checks(name, env, **settings)
    if isinstance(subject := found[0].subject, algorithms.Subject):
        _ = subject.env  # bad settings are the user's error, and no finding
    for own in found:
        try:
            with redirect_stdout(StringIO()):
                finding = Finding(own, "passed", own())
        except SkipTest as reason:
            finding = Finding(own, "skipped", str(reason))
        except Exception as error:
            flaw = str(error) if isinstance(error, AssertionError) else repr(error)
            flaw = " ".join(flaw.split())
            finding = Finding(own, "FAILED", f"{flaw}. The rule: {own.rule}")
        yield finding
