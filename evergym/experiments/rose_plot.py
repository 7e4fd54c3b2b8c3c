"""The rose plot that compares a POET course with the nearest that each control solved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evergym.core.task import Task

type Measures = Mapping[str, float]
"""What a course contains: a number for each axis of the plot."""

_MIN_AXES = 3
_MIN_SOLVE_RATE = 0.5  # at which a run counts as solving the course
_POET_COLOUR = "#b02a4c"

# The title and the colour of each control, by the start of its runs' names.
_CONTROLS = {
    "scratch": ("from scratch", "#5f6875"),
    "direct": ("direct path", "#2f6db3"),
    "no-transfer": ("POET without transfer", "#e0a030"),
}


def axis_limits(target: Task, other_courses: Sequence[Measures | None] = ()) -> dict[str, float]:
    """Choose the plot's axes, and return the value at the outer end of each.

    The axes are the task's landmarks or, if it has too few, all of its measures. Each reaches its
    landmark, the target and the other courses.
    """
    target_measures = target.measure()
    landmarks = target.landmarks
    axis_names = landmarks if len(landmarks) >= _MIN_AXES else target_measures
    courses = [course for course in (target_measures, *other_courses) if course]
    limits = {}
    for axis in axis_names:
        largest = max(landmarks.get(axis, 0), *(course[axis] for course in courses))
        limits[axis] = largest or 1
    return limits


def plot_rose(comparison: Mapping[str, Any], limits: Mapping[str, float]) -> Figure:
    """Draw each course as a polygon.

    Args:
        comparison: The content of controls.json.
        limits: The value at the outer end of each axis.
    """
    figure = Figure((8.5, 5), 110, layout="constrained")
    axes: Any = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    angles = np.linspace(0, 2 * np.pi, len(limits), endpoint=False)

    def draw_course(measures: Measures | None, label: str | None, **style: Any) -> None:
        # A control that solved nothing is a point at the centre.
        radii = [measures[axis] / limit if measures else 0 for axis, limit in limits.items()]
        axes.plot([*angles, 0], [*radii, radii[0]], marker="o", markersize=3, label=label, **style)

    target = comparison["target"]
    poet_label = f"POET: scores {target['score']:.0f}, solves {target['solve_rate']:.0%}"
    draw_course(target["contains"], poet_label, color=_POET_COLOUR, linewidth=3)
    for prefix, (title, colour) in _CONTROLS.items():
        results = [
            result for name, result in comparison["controls"].items() if name.startswith(prefix)
        ]
        for index, result in enumerate(results):
            label = _legend_label(title, results) if index == 0 else None
            draw_course(result["nearest_solved"], label, color=colour, alpha=0.75)

    axis_labels = [f"{axis.replace('_', ' ')}\n{limit:.3g}" for axis, limit in limits.items()]
    axes.set_xticks(angles, axis_labels)
    axes.set(yticks=[], ylim=(0, 1.03))
    axes.tick_params(pad=14, labelsize=9)
    heading = f"{comparison['course']}, and the nearest course that each control solved"
    figure.suptitle(heading, fontsize=11, parse_math=False)
    figure.legend(loc="outside right center", frameon=False, fontsize=9, labelspacing=1)
    return figure


def _legend_label(title: str, results: Sequence[Mapping[str, Any]]) -> str:
    """Say how one control's runs did on the target."""
    scores = [round(result["score_on_target"]) for result in results]
    lowest = min(scores)
    highest = max(scores)
    score_range = str(lowest) if lowest == highest else f"{lowest} to {highest}"
    num_solving = sum(result["solve_rate_on_target"] >= _MIN_SOLVE_RATE for result in results)
    return f"{title}: scores {score_range};\n{num_solving} of {len(results)} runs solve the course"
