"""Writes one self-contained HTML page for a run, or for several side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.evaluation.adaptation import StrategyChoice
from evergym.rendering import charts
from evergym.rendering.pages import PAGE_SUFFIXES, write_page
from evergym.rendering.section import Section
from evergym.reports.adaptation import adaptation_results
from evergym.reports.pooling import interquartile_mean, pool_curves, seed_groups
from evergym.reports.sections import render_plugin_sections, render_section
from evergym.runs.outputs import is_same_file, output_file
from evergym.runs.saved import Run

_TEMPLATES = Path(__file__).with_name("templates")
_POOLED_SUMMARY_KEYS = "score", "steps", "seconds", "mean_level"


def report(
    *runs: str | PathLike[str], out: str | Path | None = None, strategies: StrategyChoice = None
) -> Path:
    """Write a report of one run, or a comparison of several, and return its path.

    A report of one run includes the sections of its algorithm and its family. In a comparison,
    runs that differ only in their seed are pooled.

    Args:
        *runs: Run folders.
        out: The HTML file to write. By default it is the run's report.html or, for several runs,
            comparison.html.
        strategies: Where the environment drifts, the strategies to compare, as for `evaluate`.
    """
    if not runs:
        raise EvergymError("a report needs at least one run")
    saved_runs = [Run(run) for run in runs]
    path = _output_path(saved_runs, out)
    for run in saved_runs:
        if not run.metrics:
            raise EvergymError(f"{run.path} has not finished an iteration yet; resume it")

    adaptation = adaptation_results(saved_runs, strategies)
    if len(saved_runs) == 1:
        _write_run_report(path, saved_runs[0], adaptation)
    else:
        _write_comparison(path, saved_runs, adaptation)
    return path


def _output_path(runs: Sequence[Run], out: str | Path | None) -> Path:
    """Choose and check the file to write. Of a run's files, only its report may be replaced."""
    is_comparison = len(runs) > 1
    default = "comparison.html" if is_comparison else runs[0].folder.report
    path = Path(out or default).expanduser()
    if is_comparison or not is_same_file(path, runs[0].folder.report):
        output_file(path, PAGE_SUFFIXES)
    return path


def _write_run_report(path: Path, run: Run, adaptation: Mapping[str, Any] | None) -> None:
    if run.config.origin.module:  # the user need only import that module to get the whole report
        run.config.check_registered()
    summary = run.summary
    drifts = adaptation is not None  # the section on adaptation then has the films
    sections = render_plugin_sections(run, with_films=not drifts)
    if not drifts and not any(section.has_films for section in sections):
        sections.insert(0, render_section(Section("The agent", films=[summary["policy"]]), run))

    usual_label = "mean return, under the drift" if drifts else "mean return, 100 fresh episodes"
    score_labels = [section.score_label for section in sections if section.score_label]
    write_page(
        path,
        _TEMPLATES / "run.html",
        name=run.path.resolve().name,
        summary=summary,
        score_label=score_labels[0] if score_labels else usual_label,
        sections=sections,
        adaptation=adaptation,
        curves=_plot_run_metrics(run),
        config=run.folder.config.read_text("utf-8"),
    )


def _write_comparison(
    path: Path, runs: Sequence[Run], adaptation: Mapping[str, Any] | None
) -> None:
    groups = seed_groups(runs)
    pooled_summaries = {}
    if any(len(members) > 1 for members in groups.values()):
        pooled_summaries = {name: _pool_summaries(members) for name, members in groups.items()}
    write_page(
        path,
        _TEMPLATES / "comparison.html",
        runs=runs,
        groups=pooled_summaries,
        adaptation=adaptation,
        curves=_plot_group_metrics(groups),
    )


def _pool_summaries(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the number of seeds, and the interquartile mean and interval of each main result."""
    pooled: dict[str, Any] = {"seeds": len(runs)}
    for key in _POOLED_SUMMARY_KEYS:
        if key in runs[0].summary:
            pooled[key] = interquartile_mean([run.summary[key] for run in runs])
    return pooled


def _plot_run_metrics(run: Run) -> dict[str, str]:
    """Return a chart of each metric, by its title."""
    curves: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for (metric, entry), points in charts.metric_curves(run.metrics).items():
        # The entries of a dict share a chart, where their noise would hide one another.
        curves[_title(metric)][entry] = charts.smoothed(points) if entry else points
    return {title: charts.plot_curves(title, lines) for title, lines in curves.items()}


def _plot_group_metrics(groups: Mapping[str, Sequence[Run]]) -> dict[str, str]:
    """Return a chart of each metric that is a single number, with a curve for each group."""
    curves: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, members in groups.items():
        seed_curves = defaultdict(list)
        for run in members:
            for (metric, entry), points in charts.metric_curves(run.metrics).items():
                if not entry:
                    seed_curves[metric].append(points)
        for metric, curve_of_each_seed in seed_curves.items():
            curves[_title(metric)][name] = pool_curves(curve_of_each_seed)
    names = list(groups)
    return {title: charts.plot_curves(title, lines, names) for title, lines in curves.items()}


def _title(metric: str) -> str:
    return metric.replace("_", " ")
