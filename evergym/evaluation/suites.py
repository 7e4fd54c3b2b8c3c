"""Finds a test suite by name, and exports a POET run's courses as one."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.limits import MAX_STEPS
from evergym.core.settings import Settings
from evergym.core.task import Suite, Task
from evergym.registry.environments import full_id, task_type
from evergym.runs.outputs import output_file
from evergym.runs.saved import Run
from evergym.storage.arrays import FORMAT, check_format
from evergym.storage.json_files import read_json, write_json

_MAX_TESTS = 10_000
_MAX_FILE_BYTES = 50_000_000


class SuiteFile(Settings):
    """The contents of a suite's JSON file. `tests` holds each test's task, by its name."""

    noun: ClassVar[str] = "key"

    env: str = Field(pattern="^[^:]*$")  # with a colon, Gymnasium would import a module
    max_episode_steps: int = Field(ge=1, le=MAX_STEPS)
    tests: dict[str, dict[str, Any]] = Field(min_length=1, max_length=_MAX_TESTS)
    format: int = FORMAT


def courses_of(run: Run) -> Mapping[str, Any]:
    """Return the summary of each course of a POET run, by name, the hardest solved one first."""
    if "courses" not in run.summary:
        raise EvergymError(f"{run.path} is a run of {run.config.algorithm}, which has no courses")
    return {name: run.summary["courses"][name] for name in run.summary["ranking"]}


def export_suite(
    run: str | PathLike[str], out: str | Path | None = None, unsolved: bool = False
) -> Path:
    """Write a POET run's solved courses, hardest first, to a JSON file that `evaluate` takes.

    Args:
        run: The run's folder.
        out: The file to write. By default it is suite.json in the run's folder.
        unsolved: Whether to include the courses that the run did not solve.

    Returns:
        The file's path.
    """
    saved_run = Run(run)
    path = output_file(out or saved_run.path / "suite.json", [".json"])
    contents = _courses_as_suite(saved_run, unsolved)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, contents.model_dump())
    return path


def find_suite(name: str | PathLike[str], task: Task) -> Suite:
    """Return the suite that a user names, for the family of `task`.

    The name is that of one of the family's suites, a POET run's folder, or a suite's file.
    """
    path = Path(name).expanduser()
    if name in task.suite_names or not path.exists():
        return task.suite(str(name))
    contents = _courses_as_suite(Run(path), unsolved=False) if path.is_dir() else _read_suite(path)
    if task_type(full_id(contents.env)) is not type(task):
        raise EvergymError(f"{path} holds tasks of {contents.env}, which is another family")
    tasks = [type(task)(**fields) for fields in contents.tests.values()]
    return Suite(tasks, contents.max_episode_steps, needed=len(tasks), names=list(contents.tests))


def _courses_as_suite(run: Run, unsolved: bool) -> SuiteFile:
    courses = courses_of(run)
    tests = {
        name: course["task"] for name, course in courses.items() if course["solved"] or unsolved
    }
    if not tests:
        raise EvergymError(f"{run.path} solved no course; export-suite --all takes the others")
    step_limit = cast(int, run.config.environment().max_steps)  # a run always has one
    return SuiteFile(env=run.config.env, max_episode_steps=step_limit, tests=tests)


def _read_suite(path: Path) -> SuiteFile:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise EvergymError(f"{path} is over {_MAX_FILE_BYTES:,} bytes, too large for a suite")
    contents = read_json(path)
    check_format(contents.get("format", FORMAT), path)
    return SuiteFile(**contents)
