"""The sections of a POET run's report: what was solved, the family tree, transfers and courses."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evergym.algorithms.poet.report_cards import course_cards
from evergym.algorithms.poet.report_charts import plot_family_tree, plot_transfers
from evergym.rendering.section import Section

if TYPE_CHECKING:
    from evergym.runs.saved import Run

_TEMPLATES = Path(__file__).with_name("templates")
_MAX_FILMS = 4

_SOLVED_NOTE = (
    "Strictly, a course is solved when its saved agent succeeds from at least half of 50 fresh "
    "starts, and its difficulty comes from what it really contains. The paper asks for one success "
    "from one fixed start, and takes difficulty from the ranges that the course was drawn from."
)
_CURVES_NOTE = (
    "“Solved” counts the checks made in training; the counts above come from a fresh test of each "
    "saved agent. “Scores” has a line for each course, smoothed. “Eval return” follows the hardest "
    "course solved so far."
)


def sections(run: Run) -> list[Section]:
    """Return the sections for a run of POET, or of one of its controls."""
    summary = run.summary
    task_type = type(run.environment().task)
    return [
        _best_agents(summary),
        _solved_courses(summary, task_type.levels),
        Section(
            "Family tree",
            figures=[plot_family_tree(summary, task_type.levels)],
            template=_TEMPLATES / "family_tree.html",
        ),
        *_transfers(summary),
        Section(note=_CURVES_NOTE, after_curves=True),
        _gallery(course_cards(summary, task_type, run.metrics)),
    ]


def _best_agents(summary: Mapping[str, Any]) -> Section:
    courses = summary["courses"]
    tiles = {f"of {len(courses)} courses solved": summary["solved"]}
    if "transfers" in summary:
        tiles["transfers accepted"] = summary["transfers_accepted"]
    if "annecs" in summary:
        tiles["new to all agents, then solved (ANNECS)"] = summary["annecs"]
    films = choose_filmed_courses(summary)
    return Section(
        "The best agents",
        films=films,
        tiles=tiles,
        score_label=f"mean return on {summary['policy']}",
        template=_TEMPLATES / "best_agents.html",
        values={"contents": {name: describe_numbers(courses[name]["contains"]) for name in films}},
    )


def choose_filmed_courses(summary: Mapping[str, Any]) -> list[str]:
    """Choose the default course, then solved ones that hold a record, then the hardest others."""
    solved = _solved_contents(summary)
    measures = [key for key in solved.get(summary["policy"], ()) if not key.endswith("_low")]
    record_holders = [max(solved, key=lambda name: solved[name][key]) for key in measures]
    hardest_first = [name for name in summary["ranking"] if name in solved]
    candidates = [summary["policy"], *record_holders, *hardest_first]
    return list(dict.fromkeys(candidates))[:_MAX_FILMS]


def _solved_contents(summary: Mapping[str, Any]) -> dict[str, Mapping[str, float]]:
    """Return what each solved course contains, as named numbers."""
    courses = summary["courses"]
    return {name: course["contains"] for name, course in courses.items() if course["solved"]}


def _solved_courses(summary: Mapping[str, Any], level_names: Sequence[str]) -> Section:
    records: dict[str, float] = {}
    for contents in _solved_contents(summary).values():
        for key, value in contents.items():
            records[key] = max(value, records.get(key, value))
    text = ""
    if records:
        text = f"The most that a solved course contains: {describe_numbers(records, ranges=False)}."

    courses = summary["courses"].values()
    strict_levels = [course["level"] for course in courses if course["solved"]]
    paper_levels = [course["paper_level"] for course in courses if course["paper_solved"]]
    table = [
        {
            "difficulty": name,
            "strict count": strict_levels.count(level),
            "by the paper's rule": paper_levels.count(level),
        }
        for level, name in enumerate(level_names)
    ]
    return Section("What was solved", text, table=table, note=_SOLVED_NOTE)


def _transfers(summary: Mapping[str, Any]) -> list[Section]:
    if "transfers" not in summary:  # the direct curriculum has one agent, and so no transfers
        return []
    figures = [plot_transfers(summary)] if summary["transfers"] else []
    template = _TEMPLATES / "transfers.html"
    return [Section("Transfers", figures=figures, template=template, values={"summary": summary})]


def _gallery(cards: Sequence[Mapping[str, Any]]) -> Section:
    return Section(
        "Courses",
        after_curves=True,
        template=_TEMPLATES / "courses.html",
        values={"cards": cards, "describe_numbers": describe_numbers},
    )


def describe_numbers(numbers: Mapping[str, float], ranges: bool = True) -> str:
    """Put a task's numbers into words, such as "roughness 3, gap 1–2.5", and leave out zeros.

    Args:
        numbers: Those of a task's `describe` or `measure`.
        ranges: Whether a pair NAME_low and NAME_high is shown as a range, or by its high end.
    """
    phrases = []
    for key, value in numbers.items():
        if not value or key.endswith("_low"):
            continue
        amount = f"{round(value, 2):.3g}"
        low = numbers.get(key.replace("_high", "_low"), value)
        if ranges and low != value:
            amount = f"{round(low, 2):.3g}–{amount}"
        phrases.append(f"{key.removesuffix('_high').replace('_', ' ')} {amount}")
    return ", ".join(phrases) or "the simplest task"
