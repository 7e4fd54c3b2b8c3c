"""A POET run's courses as a test suite, and the file that holds one."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.core.settings import Settings
from evergym.core.task import Suite, Task
from evergym.registry.environments import full_id, task_type
from evergym.runs.outputs import output_file
from evergym.runs.saved import Run
from evergym.storage.arrays import FORMAT, check_format
from evergym.storage.json_files import read_json, write_json

MAX_TESTS, _MAX_FILE_BYTES = 10_000, 50_000_000


class SuiteFile(Settings):
    noun: ClassVar[str] = "key"

    env: str = Field(pattern="^[^:]*$")  # with a colon, Gymnasium would import a module
    max_episode_steps: int = Field(ge=1, le=2**62)
    tests: dict[str, dict[str, Any]] = Field(min_length=1, max_length=MAX_TESTS)
    format: int = FORMAT


def courses_of(run: Run) -> Mapping[str, Any]:
    if "courses" not in run.summary:
        raise EvergymError(f"{run.path} is a run of {run.config.algorithm}, which has no courses")
    return {name: run.summary["courses"][name] for name in run.summary["ranking"]}


def _of_run(run: Run, unsolved: bool) -> SuiteFile:
    tests = {name: c["task"] for name, c in courses_of(run).items() if c["solved"] or unsolved}
    if not tests:
        raise EvergymError(f"{run.path} solved no course; export-suite --all takes the others")
    limit = cast(int, run.config.environment().max_steps)  # a run always has one
    return SuiteFile(env=run.config.env, max_episode_steps=limit, tests=tests)


def export_suite(
    run: str | PathLike[str], out: str | Path | None = None, unsolved: bool = False
) -> Path:
    """Write a POET run's solved courses, hardest first, to a JSON file that `evaluate` takes."""
    saved = Run(run)
    path = output_file(out or saved.path / "suite.json", [".json"])
    suite = _of_run(saved, unsolved)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, suite.model_dump())
    return path


def find_suite(name: str | PathLike[str], task: Task) -> Suite:
    """One of the task's family, a POET run's solved courses, or a file."""
    path = Path(name).expanduser()
    if name in task.suite_names or not path.exists():
        return task.suite(str(name))
    if path.is_dir():
        saved = _of_run(Run(path), False)
    elif path.stat().st_size > _MAX_FILE_BYTES:
        raise EvergymError(f"{path} is over {_MAX_FILE_BYTES:,} bytes, too large for a suite")
    else:
        check_format((data := read_json(path)).get("format", FORMAT), path)
        saved = SuiteFile(**data)
    if task_type(full_id(saved.env)) is not type(task):
        raise EvergymError(f"{path} holds tasks of {saved.env}, which is another family")
    tasks = [type(task)(**own) for own in saved.tests.values()]
    return Suite(tasks, saved.max_episode_steps, len(tasks), list(saved.tests))
