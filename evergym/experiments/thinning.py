"""The reward-thinning experiment: one run for each spacing of the rewards, and a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from evergym import api
from evergym.core.errors import EvergymError
from evergym.evaluation.evaluate import evaluate
from evergym.experiments.series import Plan, train_series
from evergym.rendering import charts
from evergym.rendering.figures import save_figure
from evergym.reports.report import report
from evergym.runs.saved import Run
from evergym.storage.json_files import write_json

_EPISODES = 1000
_DEFAULT_STEPS = 5_000_000


def _plot(runs: dict[int, Run], results: dict[int, dict[str, Any]], title: str) -> Figure:
    figure = Figure((9.5, 3.6), 110, layout="constrained")
    ends, curves = figure.subplots(1, 2, sharey=True)
    spacings, means, errors = (
        list(results),
        *([r[key] for r in results.values()] for key in ("mean_level", "level_error")),
    )
    ends.errorbar(spacings, means, [1.96 * error for error in errors], marker="o", capsize=3)
    ends.set(
        xlabel="levels from one reward to the next",
        xticks=spacings,
        ylabel="mean level",
        ylim=(0, None),
    )
    ends.set_title(f"after training: {_EPISODES:,} episodes, with 95% intervals", fontsize=10)
    for every, run in runs.items():
        if (points := charts.series(run.metrics).get(("mean_level", ""))) is not None:
            curves.plot(*charts.smoothed(points).T, label=f"every {every}")
    curves.set(xlabel="environment steps", ylim=(0, max(means) + 1))
    curves.set_title("in training", fontsize=10)
    curves.legend(fontsize=8, frameon=False, ncols=2)
    figure.suptitle(title, parse_math=False)
    for axes in ends, curves:
        axes.grid(alpha=0.25)
    return figure


def thinning(
    algorithm: str = "recurrent-ppo",
    env: str = "Minecraft2D-v0",
    out: str | Path | None = None,
    every: Sequence[int] = (1, 2, 3, 4, 5, 10),
    **arguments: Any,
) -> Path:
    """Train with only every k-th level rewarded, for each k, and plot the levels reached.

    It takes the arguments of `train`, and by default 5 million steps a run. Called again with the
    same folder and settings, it goes on where it stopped. Gives the plot's path.
    """
    if not every or min(every) < 1 or "reward_every" in arguments:
        raise EvergymError("give the spacings as `every`: whole numbers from 1")
    if not arguments.keys() & {"minutes", "steps"}:
        arguments["steps"] = _DEFAULT_STEPS
    running = {
        name: arguments.pop(name) for name in ("threads", "progress", "report") if name in arguments
    }
    parent = Path(out or api.unused_folder("thinning")).expanduser()
    spacings = sorted(set(every))
    plans = {f"every-{k}": Plan(algorithm, env, arguments | {"reward_every": k}) for k in spacings}
    runs = dict(zip(spacings, train_series(parent, plans, **running).values(), strict=True))
    results = {}
    for k, run in runs.items():
        found = evaluate(run, _EPISODES, threads=running.get("threads"))
        results[k] = {key: found[key] for key in ("mean_level", "level_error", "share_reaching")}
    write_json(parent / "thinning.json", results)
    save_figure(_plot(runs, results, f"{algorithm} on {env}"), parent / "thinning.png")
    if running.get("report", True):
        report(*runs.values(), out=parent / "comparison.html")
    return parent / "thinning.png"
