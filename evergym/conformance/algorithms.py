"""The checks of an algorithm, on short runs. Each gives a remark, or None."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evergym import api
from evergym.conformance.rules import require, skip_unless
from evergym.core.errors import EvergymError
from evergym.registry import plugins
from evergym.reports.report import report as write_report
from evergym.rollout.adaptation import follow
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.config import algorithm_type, configure
from evergym.runs.saved import Run
from evergym.runs.trainer import Trainer

_ITERATIONS = 4  # unless the settings give `steps`
_FIRST_TRIED = "evergym/SingleCartPole-v0", "evergym/BipedalWalker-v0"
_QUIET: dict[str, Any] = {"progress": False, "report": False}


def _until(iterations: int) -> list[Callable[[dict[str, Any]], bool]]:
    return [lambda row: row["iteration"] < iterations]


@dataclass
class Subject:
    name: str
    chosen_env: str | None
    settings: dict[str, Any]

    @cached_property
    def folder(self) -> str:
        weakref.finalize(self, shutil.rmtree, path := tempfile.mkdtemp(), True)
        return path

    @cached_property
    def env(self) -> str:
        refusals = []
        for env in [self.chosen_env] if self.chosen_env else [*_FIRST_TRIED, *plugins.families()]:
            try:
                Trainer(configure(self.name, env, None, self.settings), 1)
            except EvergymError as error:
                refusals.append(error)
            else:
                return env
        raise refusals[0]

    def train(self, iterations: int | None, threads: int = 1, **arguments: Any) -> Run:
        out, callbacks = tempfile.mkdtemp(dir=self.folder), _until(iterations or 2**62)
        given = ({} if "config" in arguments else self.settings) | arguments | _QUIET
        return api.train(self.name, self.env, out, threads=threads, callbacks=callbacks, **given)

    @cached_property
    def whole(self) -> Run:
        return self.train(None if "steps" in self.settings else _ITERATIONS)


def _threads(run: Run, wanted: int) -> int:
    """Torch's own rounding depends on its threads."""
    return 1 if "device" in run.config.settings else wanted


def outcome(run: Run) -> tuple[list[dict[str, Any]], dict[str, bytes]]:
    """Everything about a run but how long it took."""
    rows = [{**row, "seconds": 0} for row in [*run.metrics, run.summary]]
    return rows, {name: run.folder.policy(name).read_bytes() for name in run.policy_names}


def flags(subject: Subject) -> None:
    """It has a docstring for `evergym list`, and each setting a default and a description."""
    require((kind := algorithm_type(subject.name)).__doc__, "it has no docstring")
    for name, own in kind.Config.model_fields.items():
        require(own.description and not own.is_required(), f"{name} lacks one")


def training(subject: Subject) -> str:
    """It counts its steps, and its metrics are finite numbers or dicts of them."""
    rows = subject.whole.metrics
    require(rows[-1]["steps"] > 0, "it took no steps of its rollout")
    for name, value in (item for row in rows for item in row.items()):
        for number in value.values() if isinstance(value, dict) else [value]:
            is_number = isinstance(number, int | float) and np.isfinite(number)
            require(is_number or number is None, f"the metric {name} holds {number!r}")
    return f"{len(rows)} iterations on {subject.env}"


def seeds(subject: Subject) -> None:
    """Its saved config repeats a run exactly, and another seed gives another run."""
    whole, count = subject.whole, len(subject.whole.metrics)
    again = subject.train(count, _threads(whole, 3), config=whole.folder.config)
    require(outcome(again) == outcome(whole), "it draws on more than its rng, or on the threads")
    other = subject.train(count, seed=whole.config.seed + 1)
    require(outcome(other)[1] != outcome(whole)[1], "the seed changes no policy")


def resuming(subject: Subject) -> None:
    """A run that stops and resumes equals an unbroken one."""
    count = len(subject.whole.metrics)
    skip_unless(count > 1, "it finished in one iteration; give it a harder task")
    broken = subject.train(max(count // 3, 1))
    resumed = api.resume(broken, threads=_threads(broken, 2), callbacks=_until(count), **_QUIET)
    assert isinstance(resumed, Run)
    require(outcome(resumed) == outcome(subject.whole), "state or restore leaves something out")


def policies(subject: Subject) -> None:
    """Each saved policy loads, and plays its task."""
    for name in (run := subject.whole).policy_names:
        policy, env = run.policy(name), run.environment(name, max_episode_steps=20)
        if algorithm_type(subject.name).adapts:  # its policy may take a trial's inputs
            returns = follow(env, next(iter(run.strategies().values())), 1, threads=1).returns
        else:
            returns = Rollout(env, 1).run([Job(policy, env.task, 0)]).returns
        require(np.isfinite(returns).all(), f"{name} has no finite score")


def report(subject: Subject) -> None:
    """Its run makes a report."""
    page = write_report(subject.whole).read_text("utf-8")
    require(f"{subject.name} on " in page, "the page does not name it")


ALL = flags, training, seeds, resuming, policies, report
