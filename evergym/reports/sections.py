"""Loads the sections that a run's algorithm and family add to its report, and renders them.

They may be anyone's code. One that fails is replaced by its cause, and the rest of the page stays.
"""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import gymnasium as gym

from evergym.core.errors import EvergymError
from evergym.registry import plugins
from evergym.rendering import charts
from evergym.rendering.numbers import format_cell
from evergym.rendering.pages import render_template
from evergym.rendering.section import Section
from evergym.reports.films import film_policy
from evergym.runs.config import algorithm_type
from evergym.runs.saved import Run


@dataclass(frozen=True)
class RenderedSection:
    """A `Section` as HTML, with what it asks of the rest of the page."""

    title: str = ""
    html: str = ""
    """What is under the heading. Its template has escaped it already."""

    problem: str = ""
    """Why the section could not be made, if it failed."""

    tiles: Sequence[tuple[str, str]] = ()
    score_label: str = ""
    after_curves: bool = False
    has_films: bool = False


def render_plugin_sections(run: Run, with_films: bool) -> list[RenderedSection]:
    """Render the sections of the run's algorithm, and then those of its environment's family."""
    sources: dict[str, Callable[[Run], str | None]] = {
        run.config.algorithm: _algorithm_hook,
        run.config.env: _family_hook,
    }
    rendered = []
    for source, find_hook in sources.items():
        try:
            sections = _call_hook(find_hook(run), run)
        except Exception as error:
            rendered.append(_report_failure(f"The sections of {source}", error))
            continue
        for section in sections:
            try:
                rendered.append(render_section(section, run, with_films))
            except Exception as error:
                rendered.append(
                    _report_failure(f"The section “{section.title}” of {source}", error)
                )
    return rendered


def render_section(section: Section, run: Run, with_films: bool = True) -> RenderedSection:
    """Render a section's figures, films and template."""
    filmed_policies = section.films if with_films else ()
    # `str` makes plain text of an object that claims to be HTML, so that it is escaped too.
    paragraphs = re.split(r"\n\s*\n", str(section.text))
    content = {
        "paragraphs": [paragraph for paragraph in paragraphs if paragraph.strip()],
        "columns": _table_columns(section),
        "table": section.table,
        "figures": [charts.to_data_uri(figure) for figure in section.figures],
        "films": [film_policy(run, name) for name in filmed_policies],
        "note": str(section.note),
    }
    body = render_template(section.template or "section.html", **(content | dict(section.values)))
    return RenderedSection(
        title=str(section.title),
        html=body.strip(),
        tiles=[(str(label), format_cell(value)) for label, value in section.tiles.items()],
        score_label=str(section.score_label),
        after_curves=section.after_curves,
        has_films=bool(filmed_policies),
    )


def _algorithm_hook(run: Run) -> str | None:
    if run.config.algorithm not in plugins.entries("algorithms"):
        raise EvergymError("no installed package has that algorithm")
    return algorithm_type(run.config.algorithm).report


def _family_hook(run: Run) -> str | None:
    if run.config.env not in gym.registry:
        raise EvergymError("that id is not registered, so its package may no longer be installed")
    if run.config.env not in plugins.families():  # a plain Gymnasium environment
        return None
    family, _package = plugins.families()[run.config.env]
    return family.report


def _call_hook(hook: str | None, run: Run) -> Sequence[Section]:
    """Import the "module:function" that a `report` attribute names, and return its sections."""
    if hook is None:
        return []
    sections = resolve_name(hook)(run)
    if not isinstance(sections, list | tuple) or not all(isinstance(s, Section) for s in sections):
        raise EvergymError(f"{hook} must return a list of evergym.Section")
    return sections


def _table_columns(section: Section) -> list[str]:
    """Return the keys of all the table's rows, in order of first appearance."""
    if not all(isinstance(row, Mapping) for row in section.table):
        raise EvergymError("each row of a table must be a dict, from a column's heading to a value")
    return list(dict.fromkeys(column for row in section.table for column in row))


def _report_failure(subject: str, error: Exception) -> RenderedSection:
    """Warn of a failure, and return a notice of it for the page."""
    cause = str(error) if isinstance(error, EvergymError) else f"{type(error).__name__}: {error}"
    message = f"{subject} could not be shown: {cause}"
    warnings.warn(message, stacklevel=2)
    return RenderedSection(problem=message)
