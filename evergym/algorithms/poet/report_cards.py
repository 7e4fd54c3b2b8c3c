"""The SVG shapes on each course's card in a POET run's report: profile, rose plot and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evergym.core.task import Task
from evergym.rendering.charts import metric_curves

# In the units of the view boxes in courses.html.
_ROSE_RADIUS = 50
_CURVE_WIDTH = 200
_CURVE_HEIGHT = 70

_MIN_ROSE_AXES = 3
_MAX_PROFILE_ASPECT = 16  # width over height


def course_cards(
    summary: Mapping[str, Any], task_type: type[Task], metrics: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Return what courses.html shows of each course, the hardest solved one first."""
    courses = summary["courses"]
    tasks = {name: task_type(**course["task"]) for name, course in courses.items()}
    rim = _rose_rim(list(tasks.values()))
    score_curves = {
        name: points
        for (metric, name), points in metric_curves(metrics).items()
        if metric == "scores"
    }
    all_scores = np.concatenate([points[:, 1] for points in score_curves.values()])
    never_trained = np.zeros((1, 2))

    cards = []
    for name in summary["ranking"]:
        course = courses[name]
        points = score_curves.get(name, never_trained)
        cards.append(
            {
                **course,
                "name": name,
                "level_name": task_type.levels[course["level"]],
                "profile": _profile(tasks[name]),
                "rose": _rose_plot(tasks[name], course["contains"], rim),
                "curve": _score_curve(points, all_scores.min(), all_scores.max()),
            }
        )
    return cards


def _svg_points(points: np.ndarray) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)


def _score_curve(points: np.ndarray, low: float, high: float) -> dict[str, Any]:
    """Scale a course's (steps, score) points to its card. All cards share `low` and `high`."""
    steps, scores = points.T
    x = (steps - steps[0]) / max(np.ptp(steps), 1)
    y = (high - scores) / max(high - low, 1e-9)
    scaled = np.column_stack([_CURVE_WIDTH * x, _CURVE_HEIGHT * y])
    return {"points": _svg_points(scaled), "low": low, "high": high}


def _profile(task: Task) -> dict[str, Any] | None:
    """Return the task's outline at true proportions, or None if it has no outline."""
    polygons = [polygon * (1, -1) for polygon in task.outline()]  # in SVG, y points down
    if not polygons:
        return None
    ground, *obstacles = polygons
    surface = np.vstack([ground[:-2], *obstacles])  # the last two corners lie deep underground
    left, top = surface.min(axis=0)
    right, bottom = surface.max(axis=0)
    width = right - left
    height = max(bottom - top + 2, width / _MAX_PROFILE_ASPECT)
    view_box = f"{left:.1f} {bottom + 1 - height:.1f} {width:.1f} {height:.1f}"
    return {"view": view_box, "polygons": [_svg_points(polygon) for polygon in polygons]}


def _rose_rim(tasks: Sequence[Task]) -> dict[str, float]:
    """Return the most that any task asks for on each axis. Axes of equal landmark share a scale."""
    landmarks = tasks[0].landmarks
    descriptions = [task.describe() for task in tasks]
    rim = {}
    for axis, landmark in landmarks.items():
        same_scale = [other for other in landmarks if landmarks[other] == landmark]
        largest = max(numbers[other] for numbers in descriptions for other in same_scale)
        rim[axis] = largest or landmark
    return rim


def _rose_plot(
    task: Task, contents: Mapping[str, float], rim: Mapping[str, float]
) -> dict[str, Any] | None:
    """Return polygons for what the task asks for and what the course contains, unless empty."""
    asked = task.describe()
    if len(rim) < _MIN_ROSE_AXES or not any(asked[axis] for axis in rim):
        return None
    angles = np.linspace(0, 2 * np.pi, len(rim), endpoint=False)
    spokes = _ROSE_RADIUS * np.column_stack([np.sin(angles), -np.cos(angles)])

    def polygon(numbers: Mapping[str, float]) -> str:
        shares = np.array([numbers[axis] / largest for axis, largest in rim.items()])
        return _svg_points(spokes * shares[:, None])

    labels = [axis.replace("_", " ") for axis in rim]
    return {
        "axes": [(label, x, y) for label, (x, y) in zip(labels, spokes.round(1), strict=True)],
        "rim": polygon(rim),
        "rim_values": rim,
        "asked": polygon(asked),
        "contains": polygon(contents),
    }
