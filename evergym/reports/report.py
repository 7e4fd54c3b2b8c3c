"""One self-contained HTML page for a run, or for several side by side."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.evaluation.adaptation import StrategyChoice
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.evaluation.watch import embed_film, record_film
from evergym.registry.environments import default_task, task_type
from evergym.rendering import charts
from evergym.rendering.pages import SUFFIXES, write_page
from evergym.reports import adaptation as adaptation_report
from evergym.reports import courses
from evergym.reports.pooling import interquartile, pooled, seed_groups
from evergym.rollout.jobs import Job, share_reaching
from evergym.rollout.rollout import Rollout
from evergym.runs.outputs import is_same_file, output_file
from evergym.runs.saved import Run

_MAX_FILMS = 4
_TAKES = 9  # a film shows the median of this many episodes
_LEVEL_TAKES = 500  # or, where there are levels, the best of this many


def _film(run: Run, name: str) -> dict[str, Any]:
    env, policy = run.environment(name), run.policy(name)
    rollout, shown = Rollout(env), run.preview(name)
    names, takes = (
        rollout.traits.level_names,
        _LEVEL_TAKES if rollout.traits.level_names else _TAKES,
    )
    seeds = EpisodeSeeds(episodes=takes, seed=run.config.seed).seeds()
    scores = rollout.run([Job(policy, env.task, seed) for seed in seeds])
    film: dict[str, Any] = {"name": name, "takes": takes}
    if names:  # the highest level, and of those the soonest
        chosen = int(np.lexsort((scores.lengths, -scores.levels))[0])
        shares = share_reaching(scores.levels, names).items()
        film |= {"level": scores.levels[chosen], "shares": shares}
    else:
        chosen = int(np.argsort(scores.returns)[takes // 2])
    film["score"], film["length"] = scores.returns[chosen], scores.lengths[chosen]
    film["cut"] = shown.max_steps if film["length"] > (shown.max_steps or np.inf) else None
    with closing(shown.simulator()) as simulator:
        return film | embed_film(functools.partial(record_film, simulator, policy, [seeds[chosen]]))


def _highlights(summary: Mapping[str, Any]) -> list[str]:
    """The default policy, then the solved courses that hold a record in some number."""
    solved = {name: c["contains"] for name, c in summary.get("courses", {}).items() if c["solved"]}
    numbers = [key for key in solved.get(summary["policy"], ()) if not key.endswith("_low")]
    records = [max(solved, key=lambda name: solved[name][key]) for key in numbers]
    ranking = [name for name in summary.get("ranking", ()) if name in solved]
    return list(dict.fromkeys([summary["policy"], *records, *ranking]))[:_MAX_FILMS]


def _details(run: Run, curves: Mapping[Any, np.ndarray], drifts: bool) -> dict[str, Any]:
    summary = run.summary
    page: dict[str, Any] = {
        "films": [] if drifts else [_film(run, name) for name in _highlights(summary)],
        "config": run.folder.config.read_text("utf-8"),
    }
    if estimates := summary.get("estimates"):
        nominal = default_task(run.config.env)
        page["constants"] = [
            (name, getattr(nominal, name), value, run.config.task[name])
            for name, value in estimates.items()
        ]
    if "courses" in summary:
        kind = task_type(run.config.env)
        solved = [course["contains"] for course in summary["courses"].values() if course["solved"]]
        page |= {
            "records": {
                key: max(numbers[key] for numbers in solved) for key in (solved or [{}])[0]
            },
            "levels": courses.level_counts(summary, kind.levels),
            "tree": courses.family_tree(summary, kind.levels),
            "transfer_chart": summary.get("transfers") and courses.transfer_chart(summary),
            "cards": courses.cards(summary, kind, curves),
        }
    return page


def _pooled_curves(groups: Mapping[str, Sequence[Run]]) -> dict[tuple[str, str], np.ndarray]:
    found: dict[tuple[str, str], list[np.ndarray]] = {}
    for name, runs in groups.items():
        for run in runs:
            for (metric, entry), points in charts.series(run.metrics).items():
                if not entry:
                    found.setdefault((metric, name), []).append(points)
    return {key: pooled(own) for key, own in found.items()}


def _pooled_results(groups: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    results = {
        name: {
            "seeds": len(runs),
            **{
                key: interquartile([run.summary[key] for run in runs])
                for key in ("score", "steps", "seconds", "mean_level")
                if key in runs[0].summary
            },
        }
        for name, runs in groups.items()
    }
    return {"groups": results if any(len(runs) > 1 for runs in groups.values()) else None}


def report(
    *runs: str | PathLike[str], out: str | Path | None = None, strategies: StrategyChoice = None
) -> Path:
    """Write a report, by default to the run's folder or, for several, to comparison.html.

    Runs that differ only in their seed are pooled.

    Where the environment drifts, it compares strategies: `strategies` is as for `evaluate`.
    """
    if not runs:
        raise EvergymError("a report needs at least one run")
    saved, alone = [Run(run) for run in runs], len(runs) == 1
    path = Path(out or (saved[0].folder.report if alone else "comparison.html")).expanduser()
    if not (alone and is_same_file(path, saved[0].folder.report)):
        output_file(path, SUFFIXES)
    if empty := [run for run in saved if not run.metrics]:
        raise EvergymError(f"{empty[0].path} has not finished an iteration yet; resume it")
    groups = seed_groups(saved)
    curves = charts.series(saved[0].metrics) if alone else _pooled_curves(groups)
    metrics: dict[str, dict[str, np.ndarray]] = {}
    for (metric, entry), points in curves.items():
        is_noisy = alone and entry
        metrics.setdefault(metric.replace("_", " "), {})[entry] = (
            charts.smoothed(points) if is_noisy else points
        )
    rivals = () if alone else list(groups)
    adaptation = adaptation_report.section(saved, strategies)
    write_page(
        path,
        "report.html",
        runs=saved,
        summary=saved[0].summary,
        name=saved[0].path.resolve().name,
        curves={title: charts.curves(title, lines, rivals) for title, lines in metrics.items()},
        adaptation=adaptation,
        **(_details(saved[0], curves, bool(adaptation)) if alone else _pooled_results(groups)),
    )
    return path
