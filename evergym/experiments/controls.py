"""POET's three controls for one of its courses: from scratch, by a direct path, without transfer.

A course is one of the tasks that a POET run made. Its record in the run's summary says what it
`contains`: a number for each of its obstacles.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.limits import checked_count
from evergym.core.task import Task
from evergym.evaluation.evaluate import evaluate
from evergym.evaluation.suites import courses_of
from evergym.experiments.rose_plot import axis_limits, plot_rose
from evergym.experiments.series import Plan, train_series
from evergym.registry.environments import task_type
from evergym.rendering.figures import save_figure
from evergym.runs.config import algorithm_type
from evergym.runs.saved import Run
from evergym.storage.json_files import write_json

# It trains on one task: by a path of ever harder ones if `gradual`, and else from scratch.
_DIRECT_CURRICULUM = "direct-curriculum"
_MAX_REPEATS = 1000


def controls(
    run: str | PathLike[str],
    course: str | None = None,
    out: str | Path | None = None,
    *,
    repeats: int = 5,
    rerun: bool = True,
    threads: int | None = None,
    progress: bool = True,
) -> Path:
    """Try a course of a POET run without POET, and draw a rose plot of the results.

    The course is trained on from scratch and by a direct path, with as many steps as POET spent on
    its ancestry. Called again with the same folder, it goes on where it stopped.

    Args:
        run: A run of POET, or its folder.
        course: The course's name. By default, the hardest that was solved.
        out: The folder for the controls' runs, controls.json and controls.png. By default,
            controls-COURSE in the run's folder.
        repeats: The number of runs from scratch, and of runs by a direct path.
        rerun: Whether to repeat the whole POET run without transfer, too.
        threads: The number of threads. By default, one for each core.
        progress: Whether to show progress bars.

    Returns:
        The path of the plot.
    """
    poet_run = Run(run)
    courses = courses_of(poet_run)
    if "transfer_every" not in poet_run.config.settings:
        raise EvergymError(f"{poet_run.path} is not a run of POET")
    course_name = course or next(iter(courses))
    if course_name not in courses:
        raise unknown_name_error("course", course_name, courses)
    record = courses[course_name]
    target = task_type(poet_run.config.env)(**record["task"])
    target.origin()  # refuses a course that no path leads to

    parent = Path(out or poet_run.path / f"controls-{course_name}").expanduser()
    repeats = checked_count("repeats", repeats, _MAX_REPEATS)
    steps = record["steps_to_solve"] or record["ancestry_steps"]
    plans = _plan_single_course_runs(poet_run, target, steps, repeats)
    if rerun:
        plans["no-transfer"] = _plan_run_without_transfer(poet_run)
    runs = train_series(parent, plans, threads=threads, progress=progress, report=False)

    results = {name: _assess(control, target, threads) for name, control in runs.items()}
    comparison = {"course": course_name, "target": record, "controls": results}
    write_json(parent / "controls.json", comparison)
    limits = axis_limits(target, [result["nearest_solved"] for result in results.values()])
    plot_path = parent / "controls.png"
    save_figure(plot_rose(comparison, limits), plot_path)
    return plot_path


def _common_settings(poet_run: Run) -> dict[str, Any]:
    """Return the settings that give a control the same environment as the POET run's."""
    config = poet_run.config
    return {
        "options": config.options,
        "preset": "none",
        "eval_every": 0,
        "max_episode_steps": config.max_episode_steps,
        "wrap": config.wrap,
    }


def _plan_single_course_runs(
    poet_run: Run, target: Task, steps: int, repeats: int
) -> dict[str, Plan]:
    """Plan the runs from scratch and by a direct path, with POET's network and optimiser."""
    config = poet_run.config
    accepted = algorithm_type(_DIRECT_CURRICULUM).Config.model_fields
    settings = _common_settings(poet_run)
    settings |= {name: value for name, value in config.settings.items() if name in accepted}
    settings |= {"task": target, "steps": steps}
    plans = {}
    for control in ("scratch", "direct"):
        for seed in range(repeats):
            run_settings = settings | {"seed": seed, "gradual": control == "direct"}
            plans[f"{control}-{seed}"] = Plan(_DIRECT_CURRICULUM, config.env, run_settings)
    return plans


def _plan_run_without_transfer(poet_run: Run) -> Plan:
    config = poet_run.config
    settings = _common_settings(poet_run) | config.settings
    settings |= {
        "task": task_type(config.env)(**config.task),
        "steps": poet_run.summary["steps"],
        "seed": config.seed,
        "transfer_every": 0,
    }
    return Plan(config.algorithm, config.env, settings)


def _assess(control: Run, target: Task, threads: int | None) -> dict[str, Any]:
    """Find the control's solved course nearest to the target, and test its agent on the target."""
    courses = courses_of(control)
    solved = [name for name, course in courses.items() if course["solved"]]
    target_measures = target.measure()
    limits = axis_limits(target)

    def distance_to_target(name: str) -> float:
        measures: Mapping[str, float] = courses[name]["contains"]
        gaps = [(target_measures[axis] - measures[axis]) / limit for axis, limit in limits.items()]
        return float(np.linalg.norm(gaps))

    nearest = min(solved, key=distance_to_target, default=None)
    evaluation = evaluate(control, policy=nearest or "default", task=target, threads=threads)
    return {
        "steps": control.summary["steps"],
        "nearest_solved": courses[nearest]["contains"] if nearest else None,
        "highest_level": max((courses[name]["level"] for name in solved), default=None),
        "score_on_target": evaluation["mean"],
        "solve_rate_on_target": evaluation["success_rate"],
    }
