"""The timelines in a POET run's report: the family tree of its courses, and its transfers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evergym.rendering.charts import new_axes

_LEVEL_COLOURS = "#4c9a6a", "#e0a030", "#d9622b", "#b02a4c"
_UNSOLVED_COLOUR = "#c3c9d1"
_BRANCH_COLOUR = "#8a929c"
_TRANSFER_COLOURS = {"direct": "#2f6db3", "proposal": "#d9622b"}
_ROW_INCHES = 0.16
_BAR_WIDTH = 5
_ARROWS_PER_RUN = 300  # how many would fit side by side in the whole length of the run


def plot_family_tree(summary: Mapping[str, Any], level_names: Sequence[str]) -> Figure:
    """Plot each course as a branch of its parent, coloured by its level from when it is solved."""
    courses = summary["courses"]
    rows = {name: row for row, name in enumerate(_depth_first_order(courses))}
    axes = _draw_timeline(summary, rows)
    highest = len(_LEVEL_COLOURS) - 1
    colours = [_LEVEL_COLOURS[min(level, highest)] for level in range(len(level_names))]
    for name, course in courses.items():
        if course["parent"]:
            parent_row = rows[course["parent"]]
            axes.vlines(course["born"], parent_row, rows[name], _BRANCH_COLOUR, linewidth=0.8)
        if course["solved"]:
            end = _last_active_step(course, summary)
            axes.plot(
                [course["solved_at"] or end, end],
                [rows[name], rows[name]],
                color=colours[course["level"]],
                linewidth=_BAR_WIDTH,
                solid_capstyle="projecting",
            )

    legend = {"not solved": _UNSOLVED_COLOUR}
    for level_name, colour in zip(level_names, colours, strict=True):
        legend[f"solved: {level_name}"] = colour
    _add_legend(axes, legend, _BAR_WIDTH)
    return cast(Figure, axes.figure)


def plot_transfers(summary: Mapping[str, Any]) -> Figure:
    """Plot each transfer as an arrow, from the agent's course to the one that it took over."""
    rows = {name: row for row, name in enumerate(summary["courses"])}
    axes = _draw_timeline(summary, rows)
    arrows_at_step: Counter[int] = Counter()
    for transfer in summary["transfers"]:
        # The transfers of one round are drawn side by side.
        step = transfer["steps"]
        x = step - arrows_at_step[step] * summary["steps"] / _ARROWS_PER_RUN
        arrows_at_step[step] += 1
        style = {
            "arrowstyle": "-|>",
            "color": _TRANSFER_COLOURS[transfer["kind"]],
            "linewidth": 0.8,
            "shrinkA": 0,
            "shrinkB": 0,
            "mutation_scale": 7,
        }
        head = x, rows[transfer["target"]]
        tail = x, rows[transfer["source"]]
        axes.annotate("", head, tail, arrowprops=style)
    _add_legend(axes, _TRANSFER_COLOURS, linewidth=1.5)
    return cast(Figure, axes.figure)


def _depth_first_order(courses: Mapping[str, Any]) -> list[str]:
    """Put each course after its parent, the youngest child first, so that no branches cross."""
    children: dict[str | None, list[str]] = defaultdict(list)
    for name, course in courses.items():
        children[course["parent"]].append(name)
    order = []
    stack = children[None]
    while stack:
        name = stack.pop()
        order.append(name)
        stack += children[name]
    return order


def _last_active_step(course: Mapping[str, Any], summary: Mapping[str, Any]) -> int:
    return int(course["retired"] or summary["steps"])


def _draw_timeline(summary: Mapping[str, Any], rows: Mapping[str, int]) -> Axes:
    """Draw a labelled grey bar in each course's row, for as long as the course was active."""
    axes = new_axes(10, 1.2 + _ROW_INCHES * len(rows))
    courses = [summary["courses"][name] for name in rows]
    starts = [course["born"] for course in courses]
    ends = [_last_active_step(course, summary) for course in courses]
    axes.hlines(list(rows.values()), starts, ends, _UNSOLVED_COLOUR, linewidth=_BAR_WIDTH)
    axes.set(ylim=(len(rows) - 0.4, -0.8), yticks=[], xlim=(0, summary["steps"] * 1.1))
    axes.spines["left"].set_visible(False)
    for (name, row), end in zip(rows.items(), ends, strict=True):
        axes.annotate(name, (end, row), (5, 0), textcoords="offset points", va="center", size=7.5)
    return axes


def _add_legend(axes: Axes, colours: Mapping[str, str], linewidth: float) -> None:
    lines = [Line2D([], [], color=colour, linewidth=linewidth) for colour in colours.values()]
    axes.legend(
        lines,
        list(colours),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=5,
        frameon=False,
        fontsize=8.5,
    )
