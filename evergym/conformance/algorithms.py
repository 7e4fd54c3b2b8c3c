"""The checks of an algorithm, on short runs. Each docstring is the rule that users see."""

import math
import shutil
import tempfile
import weakref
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
from evergym.runs.config import algorithm_type
from evergym.runs.configure import configure
from evergym.runs.loop import Callback
from evergym.runs.saved import Run
from evergym.runs.trainer import Trainer

_DEFAULT_ITERATIONS = 4  # unless the settings give `steps`
_PREFERRED_ENVS = ("evergym/SingleCartPole-v0", "evergym/BipedalWalker-v0")
_QUIET: dict[str, Any] = {"progress": False, "report": False}


@dataclass
class AlgorithmSubject:
    """An algorithm that is being checked, and the runs that its checks share.

    Attributes:
        name: The algorithm's name.
        chosen_env: The id to train on, or None to find one that the algorithm accepts.
        settings: Settings for `evergym.train`.
    """

    name: str
    chosen_env: str | None
    settings: dict[str, Any]

    @cached_property
    def folder(self) -> str:
        """A temporary folder for the runs, which is deleted with the subject."""
        path = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path

    @cached_property
    def env(self) -> str:
        """The id to train on. If the algorithm accepts none, this raises its first refusal."""
        if self.chosen_env:
            candidates = [self.chosen_env]
        else:
            candidates = [*_PREFERRED_ENVS, *plugins.families()]
        refusals = []
        for env in candidates:
            try:
                Trainer(configure(self.name, env, None, self.settings), 1)
            except EvergymError as error:
                refusals.append(error)
            else:
                return env
        raise refusals[0]

    @cached_property
    def whole(self) -> Run:
        """A run that trained without a break, which the checks compare other runs with."""
        return self.train(math.inf if "steps" in self.settings else _DEFAULT_ITERATIONS)

    def train(self, iterations: float, threads: int = 1, **arguments: Any) -> Run:
        """Train in a new folder, for at most so many iterations.

        The subject's settings apply unless `arguments` give a `config` file.
        """
        if "config" not in arguments:
            arguments = self.settings | arguments
        return api.train(
            self.name,
            self.env,
            tempfile.mkdtemp(dir=self.folder),
            threads=threads,
            callbacks=[_stop_at(iterations)],
            **arguments | _QUIET,
        )


def _stop_at(iteration: float) -> Callback:
    return lambda row: row["iteration"] < iteration


def _other_threads(run: Run, threads: int) -> int:
    """Return `threads`, or 1 for a torch learner, whose rounding depends on its threads."""
    return 1 if "device" in run.config.settings else threads


def _policy_files(run: Run) -> dict[str, bytes]:
    return {name: run.folder.policy(name).read_bytes() for name in run.policy_names}


def outcome(run: Run) -> tuple[list[dict[str, Any]], dict[str, bytes]]:
    """Return all of a run but how long it took: its metrics and summary, and its policy files."""
    rows = [{**row, "seconds": 0} for row in [*run.metrics, run.summary]]
    return rows, _policy_files(run)


def flags(subject: AlgorithmSubject) -> None:
    """It has a docstring for `evergym list`, and each setting a default and a description."""
    algorithm_class = algorithm_type(subject.name)
    require(algorithm_class.__doc__, "it has no docstring")
    for name, field in algorithm_class.Config.model_fields.items():
        require(field.description and not field.is_required(), f"{name} lacks one")


def training(subject: AlgorithmSubject) -> str:
    """It counts its steps, and its metrics are finite numbers or dicts of them."""
    rows = subject.whole.metrics
    require(rows[-1]["steps"] > 0, "it took no steps of its rollout")
    for row in rows:
        for name, metric in row.items():
            values = metric.values() if isinstance(metric, dict) else [metric]
            for value in values:
                is_number = isinstance(value, int | float) and np.isfinite(value)
                require(is_number or value is None, f"the metric {name} holds {value!r}")
    return f"{len(rows)} iterations on {subject.env}"


def seeds(subject: AlgorithmSubject) -> None:
    """Its saved config repeats a run exactly, and another seed gives another run."""
    whole = subject.whole
    iterations = len(whole.metrics)
    repeat = subject.train(iterations, _other_threads(whole, 3), config=whole.folder.config)
    require(outcome(repeat) == outcome(whole), "it draws on more than its rng, or on the threads")
    reseeded = subject.train(iterations, seed=whole.config.seed + 1)
    require(_policy_files(reseeded) != _policy_files(whole), "the seed changes no policy")


def resuming(subject: AlgorithmSubject) -> None:
    """A run that stops and resumes equals an unbroken one."""
    iterations = len(subject.whole.metrics)
    skip_unless(iterations > 1, "it finished in one iteration; give it a harder task")
    stopped = subject.train(max(iterations // 3, 1))
    threads = _other_threads(stopped, 2)
    resumed = api.resume(stopped, threads=threads, callbacks=[_stop_at(iterations)], **_QUIET)
    assert isinstance(resumed, Run)
    require(outcome(resumed) == outcome(subject.whole), "state or restore leaves something out")


def policies(subject: AlgorithmSubject) -> None:
    """Each saved policy loads, and plays its task."""
    run = subject.whole
    for name in run.policy_names:
        policy = run.policy(name)
        env = run.environment(name, max_episode_steps=20)
        if algorithm_type(subject.name).adapts:  # its policy may take a trial's inputs
            strategy = next(iter(run.strategies().values()))
            returns = follow(env, strategy, 1, threads=1).returns
        else:
            returns = Rollout(env, 1).run([Job(policy, env.task, 0)]).returns
        require(np.isfinite(returns).all(), f"{name} has no finite score")


def report(subject: AlgorithmSubject) -> None:
    """Its run makes a report."""
    page = write_report(subject.whole).read_text("utf-8")
    require(f"{subject.name} on " in page, "the page does not name it")
    require('<p class="problem">' not in page, "a section of its report failed")
