"""Picks the checks for an environment or an algorithm, and runs them."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import Any, Literal, NamedTuple
from unittest import SkipTest

import gymnasium as gym

from evergym.conformance import algorithms, environments, families, interfaces
from evergym.conformance.algorithms import AlgorithmSubject
from evergym.conformance.subject import Subject
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.registry import plugins
from evergym.registry.environments import environment, full_id

_FOR_ANY_ID = (
    environments.gymnasium_api,
    environments.sb3_api,
    environments.hidden_state,
    environments.observations,
    environments.rendering,
)
_FOR_FAMILIES = (
    families.tasks,
    families.waiting_tasks,
    families.copies,
    families.batches,
    families.orders,
    interfaces.episode_ends,
    interfaces.infos,
    interfaces.generators,
    interfaces.specs,
    families.task_lengths,
    families.rollouts,
    interfaces.subprocesses,
    interfaces.pettingzoo_api,
    families.presets,
)
_FOR_ALGORITHMS = (
    algorithms.flags,
    algorithms.training,
    algorithms.seeds,
    algorithms.resuming,
    algorithms.policies,
    algorithms.report,
)


@dataclass(frozen=True)
class Check:
    """One rule, to be checked on one environment or algorithm. `str` gives the check's name.

    Calling it runs it, and returns a remark that may be empty. A broken rule raises, and a rule
    that does not apply raises `unittest.SkipTest`.

    Args:
        function: The function that checks the rule.
        subject: The environment or the algorithm, with its settings.
    """

    function: Callable[[Any], str | None]
    subject: Any

    def __call__(self) -> str:
        return self.function(self.subject) or ""

    def __str__(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def rule(self) -> str:
        """The rule, as a sentence."""
        return str(self.function.__doc__)


class Finding(NamedTuple):
    """What a check found. The detail is its remark, why it was skipped, or the flaw."""

    check: Check
    verdict: Literal["passed", "skipped", "FAILED"]
    detail: str


def checks(name: str, env: str | None = None, **settings: Any) -> list[Check]:
    """List the checks of an environment or an algorithm, without running them, as for pytest.

    Args:
        name: An environment's id, or an algorithm's name.
        env: The id that an algorithm trains on. By default, the first that it accepts.
        **settings: The environment's options or, for an algorithm, the settings of `train`.
    """
    if name in plugins.entries("algorithms"):
        algorithm = AlgorithmSubject(name, env, settings)
        return [Check(function, algorithm) for function in _FOR_ALGORITHMS]

    env_id = _find_id(name)
    if env:
        raise EvergymError(f"env is for an algorithm, and {name} is an environment")
    environment(env_id, **settings)  # refuses bad options
    subject = Subject(env_id, settings)
    functions = list(_FOR_ANY_ID)
    if env_id in plugins.families():
        functions += _FOR_FAMILIES
    return [Check(function, subject) for function in functions]


def check(name: str, env: str | None = None, **settings: Any) -> Iterator[Finding]:
    """Run the checks of an environment or an algorithm one by one, and yield what each finds.

    Args:
        name: An environment's id, or an algorithm's name.
        env: The id that an algorithm trains on. By default, the first that it accepts.
        **settings: The environment's options or, for an algorithm, the settings of `train`.

    Yields:
        The `check`, its `verdict` ("passed", "skipped" or "FAILED") and a line of `detail`.
    """
    chosen_checks = checks(name, env, **settings)
    subject = chosen_checks[0].subject
    if isinstance(subject, AlgorithmSubject):
        _ = subject.env  # raises for bad settings, which are the user's error and no finding
    for chosen in chosen_checks:
        yield _run_check(chosen)


def _find_id(name: str) -> str:
    """Return an environment's full id. For an unknown name, suggest algorithms as well as ids."""
    try:
        return full_id(name)
    except EvergymError:
        if ":" in name:
            raise
        names = [env_id.removeprefix("evergym/") for env_id in gym.registry]
        names += plugins.entries("algorithms")
        raise unknown_name_error("environment or algorithm", name, names) from None


def _run_check(check: Check) -> Finding:
    try:
        with redirect_stdout(StringIO()):  # the libraries' checkers print as they go
            return Finding(check, "passed", check())
    except SkipTest as reason:
        return Finding(check, "skipped", str(reason))
    except Exception as error:
        message = str(error) if isinstance(error, AssertionError) else repr(error)
        flaw = " ".join(message.split())
        return Finding(check, "FAILED", f"{flaw}. The rule: {check.rule}")
