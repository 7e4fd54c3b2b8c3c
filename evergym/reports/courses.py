"""The parts of a report that show a population of courses, as POET's summary lists them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from evergym.core.task import Task
from evergym.rendering.charts import new_axes, to_data_uri

_LEVEL_COLOURS = "#4c9a6a", "#e0a030", "#d9622b", "#b02a4c"
_UNSOLVED, _LINK = "#c3c9d1", "#8a929c"
_KIND_COLOURS = {"direct": "#2f6db3", "proposal": "#d9622b"}


def _tree_order(courses: Mapping[str, Any]) -> list[str]:
    """Each course follows its parent, the youngest child first, so that no branches cross."""
    children: dict[str | None, list[str]] = {}
    for name, course in courses.items():
        children.setdefault(course["parent"], []).append(name)
    order, waiting = [], children[None]
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], [])
    return order


def _timeline(
    summary: Mapping[str, Any], order: Sequence[str], height: float
) -> tuple[Axes, dict[str, int]]:
    """A row for each course, with a grey bar for as long as it was active."""
    axes, rows = (
        new_axes(10, 1.2 + height * len(order)),
        {name: row for row, name in enumerate(order)},
    )
    courses = [summary["courses"][name] for name in order]
    ends = [course["retired"] or summary["steps"] for course in courses]
    axes.hlines(
        range(len(order)), [course["born"] for course in courses], ends, _UNSOLVED, linewidth=5
    )
    axes.set(ylim=(len(order) - 0.4, -0.8), yticks=[], xlim=(0, summary["steps"] * 1.1))
    axes.spines["left"].set_visible(False)
    for name, end in zip(order, ends, strict=True):
        axes.annotate(
            name, (end, rows[name]), (5, 0), textcoords="offset points", va="center", size=7.5
        )
    return axes, rows


def _legend(axes: Axes, colours: Mapping[str, str], width: float) -> None:
    lines = [Line2D([], [], color=colour, linewidth=width) for colour in colours.values()]
    axes.legend(
        lines,
        list(colours),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=5,
        frameon=False,
        fontsize=8.5,
    )


def family_tree(summary: Mapping[str, Any], levels: Sequence[str]) -> str:
    axes, rows = _timeline(summary, _tree_order(summary["courses"]), 0.16)
    colours = [_LEVEL_COLOURS[min(level, len(_LEVEL_COLOURS) - 1)] for level in range(len(levels))]
    for name, course in summary["courses"].items():
        if course["parent"]:
            axes.vlines(course["born"], rows[course["parent"]], rows[name], _LINK, linewidth=0.8)
        if course["solved"]:
            end, colour = course["retired"] or summary["steps"], colours[course["level"]]
            axes.plot(
                [course["solved_at"] or end, end],
                [rows[name]] * 2,
                color=colour,
                linewidth=5,
                solid_capstyle="projecting",
            )
    solved = {f"solved: {level}": colour for level, colour in zip(levels, colours, strict=True)}
    _legend(axes, {"not solved": _UNSOLVED, **solved}, 5)
    return to_data_uri(axes)


def transfer_chart(summary: Mapping[str, Any]) -> str:
    axes, rows = _timeline(summary, list(summary["courses"]), 0.16)
    sideways: dict[int, int] = {}
    for transfer in summary["transfers"]:
        # Transfers of one round are drawn side by side.
        place = sideways[transfer["steps"]] = sideways.get(transfer["steps"], -1) + 1
        x = transfer["steps"] - place * summary["steps"] / 300
        arrow = {"arrowstyle": "-|>", "color": _KIND_COLOURS[transfer["kind"]], "linewidth": 0.8}
        arrow |= {"shrinkA": 0, "shrinkB": 0, "mutation_scale": 7}
        axes.annotate(
            "", (x, rows[transfer["target"]]), (x, rows[transfer["source"]]), arrowprops=arrow
        )
    _legend(axes, _KIND_COLOURS, 1.5)
    return to_data_uri(axes)


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)


def _profile(task: Task) -> dict[str, Any] | None:
    """SVG polygons at true proportions, with y down."""
    if not (polygons := [polygon * (1, -1) for polygon in task.outline()]):
        return None
    surface = np.vstack([polygons[0][:-2], *polygons[1:]])
    (left, top), (right, bottom) = surface.min(axis=0), surface.max(axis=0)
    height = max(bottom - top + 2, (right - left) / 16)
    view = f"{left:.1f} {bottom + 1 - height:.1f} {right - left:.1f} {height:.1f}"
    return {"view": view, "polygons": [_points(polygon) for polygon in polygons]}


def _rim(tasks: Sequence[Task]) -> dict[str, float]:
    """The most that any task asks for on each axis. Axes with one landmark share a scale."""
    landmarks, asked = tasks[0].landmarks, [task.describe() for task in tasks]
    return {
        axis: max(n[k] for n in asked for k in landmarks if landmarks[k] == hard) or hard
        for axis, hard in landmarks.items()
    }


def _rose(
    task: Task, contains: Mapping[str, float], rim: Mapping[str, float]
) -> dict[str, Any] | None:
    if len(rim) < 3 or not any(task.describe()[axis] for axis in rim):
        return None
    angles = np.linspace(0, 2 * np.pi, len(rim), endpoint=False)
    spokes = 50 * np.column_stack([np.sin(angles), -np.cos(angles)])

    def shape(numbers: Mapping[str, float]) -> str:
        return _points(spokes * [[numbers[axis] / most] for axis, most in rim.items()])

    return {
        "axes": [
            (axis.replace("_", " "), *spoke)
            for axis, spoke in zip(rim, spokes.round(1), strict=True)
        ],
        "rim": shape(rim),
        "rim_values": rim,
        "asked": shape(task.describe()),
        "contains": shape(contains),
    }


def cards(
    summary: Mapping[str, Any], task_type: type[Task], curves: Mapping[Any, np.ndarray]
) -> list[dict[str, Any]]:
    """What the report shows of each course, the hardest solved one first."""
    tasks = {name: task_type(**course["task"]) for name, course in summary["courses"].items()}
    rim = _rim(list(tasks.values()))
    scores = [points for (metric, _), points in curves.items() if metric == "scores"]
    low, high = min(p[:, 1].min() for p in scores), max(p[:, 1].max() for p in scores)
    found = []
    for name in summary["ranking"]:
        task, course = tasks[name], summary["courses"][name]
        steps, score = curves.get(("scores", name), np.zeros((1, 2))).T
        x, y = (steps - steps[0]) / max(np.ptp(steps), 1), (high - score) / max(high - low, 1e-9)
        found.append(
            {
                **course,
                "name": name,
                "level_name": task.levels[course["level"]],
                "profile": _profile(task),
                "rose": _rose(task, course["contains"], rim),
                "curve": {
                    "points": _points(np.column_stack([200 * x, 70 * y])),
                    "low": low,
                    "high": high,
                },
            }
        )
    return found


def level_counts(summary: Mapping[str, Any], levels: Sequence[str]) -> list[tuple[str, int, int]]:
    """Solved courses at each level: by our rule, and by the paper's."""
    courses = summary["courses"].values()
    return [
        (
            name,
            sum(c["solved"] and c["level"] == level for c in courses),
            sum(c["paper_solved"] and c["paper_level"] == level for c in courses),
        )
        for level, name in enumerate(levels)
    ]
