"""POET's three controls for one of its courses, and the rose plot that compares them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.limits import checked_count
from evergym.core.task import Task
from evergym.evaluation.evaluate import evaluate
from evergym.evaluation.suites import courses_of
from evergym.experiments.series import Plan, train_series
from evergym.registry.environments import task_type
from evergym.rendering.figures import save_figure
from evergym.runs.config import algorithm_type
from evergym.runs.saved import Run
from evergym.storage.json_files import write_json

_CONTROLS = {
    "scratch": ("from scratch", "#5f6875"),
    "direct": ("direct path", "#2f6db3"),
    "no-transfer": ("POET without transfer", "#e0a030"),
}
_DIRECT = "direct-curriculum"


def _plans(run: Run, course: Mapping[str, Any], repeats: int, rerun: bool) -> dict[str, Plan]:
    config, shared = run.config, algorithm_type(_DIRECT).Config.model_fields
    same = {"options": config.options, "preset": "none", "eval_every": 0}
    same |= {name: getattr(config, name) for name in ("max_episode_steps", "wrap")}
    inner = {name: value for name, value in config.settings.items() if name in shared}
    task = task_type(config.env)(**course["task"])
    steps = course["steps_to_solve"] or course["ancestry_steps"]
    plans = {
        f"{name}-{seed}": Plan(
            _DIRECT,
            config.env,
            same
            | inner
            | {"task": task, "steps": steps, "seed": seed, "gradual": name == "direct"},
        )
        for name in ("scratch", "direct")
        for seed in range(repeats)
    }
    if rerun:
        own = {
            "task": type(task)(**config.task),
            "steps": run.summary["steps"],
            "seed": config.seed,
        }
        settings = same | config.settings | own | {"transfer_every": 0}
        plans["no-transfer"] = Plan(config.algorithm, config.env, settings)
    return plans


def _result(
    run: Run, target: Task, rim: Mapping[str, float], threads: int | None
) -> dict[str, Any]:
    """The solved course that comes nearest to the target, and how its agent does on the target."""
    asked, courses = target.measure(), courses_of(run)

    def shortfall(name: str) -> float:
        own = courses[name]["contains"]
        return float(np.linalg.norm([(asked[axis] - own[axis]) / top for axis, top in rim.items()]))

    solved = [name for name, course in courses.items() if course["solved"]]
    nearest = min(solved, key=shortfall, default=None)
    test = evaluate(run, policy=nearest or "default", task=target, threads=threads)
    return {
        "steps": run.summary["steps"],
        "nearest_solved": nearest and courses[nearest]["contains"],
        "highest_level": max((courses[name]["level"] for name in solved), default=None),
        "score_on_target": test["mean"],
        "solve_rate_on_target": test["success_rate"],
    }


def _rose(found: Mapping[str, Any], rim: Mapping[str, float]) -> Figure:
    figure = Figure((8.5, 5), 110, layout="constrained")
    axes: Any = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    angles = np.linspace(0, 2 * np.pi, len(rim), endpoint=False)

    def draw(numbers: Mapping[str, float] | None, label: str | None, **style: Any) -> None:
        radii = [numbers[axis] / top if numbers else 0 for axis, top in rim.items()]
        axes.plot([*angles, 0], [*radii, radii[0]], marker="o", markersize=3, label=label, **style)

    target = found["target"]
    label = f"POET: scores {target['score']:.0f}, solves {target['solve_rate']:.0%}"
    draw(target["contains"], label, color="#b02a4c", linewidth=3)
    for kind, (title, colour) in _CONTROLS.items():
        own = [result for name, result in found["controls"].items() if name.startswith(kind)]
        scores = sorted(round(result["score_on_target"]) for result in own)
        wins = sum(result["solve_rate_on_target"] >= 0.5 for result in own)
        for index, result in enumerate(own):
            span = " to ".join(map(str, dict.fromkeys([scores[0], scores[-1]])))
            label = f"{title}: scores {span};\n{wins} of {len(own)} runs solve the course"
            draw(result["nearest_solved"], None if index else label, color=colour, alpha=0.75)
    axes.set_xticks(angles, [f"{axis.replace('_', ' ')}\n{top:.3g}" for axis, top in rim.items()])
    axes.set(yticks=[], ylim=(0, 1.03))
    axes.tick_params(pad=14, labelsize=9)
    title = f"{found['course']}, and the nearest course that each control solved"
    figure.suptitle(title, fontsize=11, parse_math=False)
    figure.legend(loc="outside right center", frameon=False, fontsize=9, labelspacing=1)
    return figure


def _rim(axes: Sequence[str], hard: Mapping[str, float], *seen: Any) -> dict[str, float]:
    """Each axis reaches its landmark at least."""
    return {a: max(hard.get(a, 0), *(own[a] for own in seen if own)) or 1 for a in axes}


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
    """Try a course of a POET run without POET, and give the path of a rose plot of the results.

    The course, by default the hardest solved, is trained on from scratch and by a direct path,
    `repeats` times each, with the steps of its ancestry. With `rerun`, the whole run is repeated
    without transfer. Called again with the same folder, it goes on where it stopped.
    """
    saved = Run(run)
    courses = courses_of(saved)
    if "transfer_every" not in saved.config.settings:
        raise EvergymError(f"{saved.path} is not a run of POET")
    if (name := course or next(iter(courses))) not in courses:
        raise unknown_name_error("course", name, courses)
    target = task_type(saved.config.env)(**courses[name]["task"])
    target.origin()  # it refuses a course that no path leads to
    parent = Path(out or saved.path / f"controls-{name}").expanduser()
    plans = _plans(saved, courses[name], checked_count("repeats", repeats, 1000), rerun)
    runs = train_series(parent, plans, threads=threads, progress=progress, report=False)
    asked, hard = target.measure(), target.landmarks
    axes = list(hard if len(hard) >= 3 else asked)
    results = {
        key: _result(own, target, _rim(axes, hard, asked), threads) for key, own in runs.items()
    }
    found = {"course": name, "target": courses[name], "controls": results}
    write_json(parent / "controls.json", found)
    rim = _rim(axes, hard, asked, *(own["nearest_solved"] for own in results.values()))
    save_figure(_rose(found, rim), parent / "controls.png")
    return parent / "controls.png"
