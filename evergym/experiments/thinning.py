"""The reward-thinning experiment: one run for each spacing of the rewards, and a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evergym.core.errors import EvergymError
from evergym.evaluation.evaluate import evaluate
from evergym.experiments.series import Plan, train_series
from evergym.rendering import charts
from evergym.rendering.figures import save_figure
from evergym.reports.report import report
from evergym.runs.folder import unused_folder
from evergym.runs.saved import Run
from evergym.storage.json_files import write_json

_EVALUATION_EPISODES = 1000
_DEFAULT_STEPS = 5_000_000
_RESULT_KEYS = ("mean_level", "level_error", "share_reaching")
_Z_95 = 1.96  # the standard errors on each side of a 95% interval


def thinning(
    algorithm: str = "recurrent-ppo",
    env: str = "Minecraft2D-v0",
    out: str | Path | None = None,
    every: Sequence[int] = (1, 2, 3, 4, 5, 10),
    **arguments: Any,
) -> Path:
    """Train with only every k-th level rewarded, for each k, and plot the levels reached.

    Called again with the same folder and settings, it goes on where it stopped.

    Args:
        algorithm: The algorithm's name.
        env: An id whose task has `reward_every`.
        out: The folder for the runs, thinning.json and thinning.png. By default, a new one under
            runs/.
        every: The values of k.
        **arguments: `threads`, `progress`, `report` and the settings of `train`. The budget is that
            of each run, and is 5 million steps by default.

    Returns:
        The path of the plot.
    """
    if not every or min(every) < 1 or "reward_every" in arguments:
        raise EvergymError("give the spacings as `every`: whole numbers from 1")
    if "minutes" not in arguments and "steps" not in arguments:
        arguments["steps"] = _DEFAULT_STEPS
    series_arguments = {}
    for name in ("threads", "progress", "report"):
        if name in arguments:
            series_arguments[name] = arguments.pop(name)

    parent = Path(out or unused_folder("thinning")).expanduser()
    spacings = sorted(set(every))
    plans = {
        f"every-{spacing}": Plan(algorithm, env, arguments | {"reward_every": spacing})
        for spacing in spacings
    }
    runs_by_name = train_series(parent, plans, **series_arguments)
    runs = dict(zip(spacings, runs_by_name.values(), strict=True))

    results = {}
    for spacing, run in runs.items():
        evaluation = evaluate(run, _EVALUATION_EPISODES, threads=series_arguments.get("threads"))
        results[spacing] = {key: evaluation[key] for key in _RESULT_KEYS}
    write_json(parent / "thinning.json", results)
    plot_path = parent / "thinning.png"
    save_figure(_plot(runs, results, f"{algorithm} on {env}"), plot_path)
    if series_arguments.get("report", True):
        report(*runs.values(), out=parent / "comparison.html")
    return plot_path


def _plot(runs: Mapping[int, Run], results: Mapping[int, dict[str, Any]], title: str) -> Figure:
    """Plot the final levels beside the learning curves. Both mappings are by spacing."""
    figure = Figure((9.5, 3.6), 110, layout="constrained")
    final_axes, curve_axes = figure.subplots(1, 2, sharey=True)
    _plot_final_levels(final_axes, results)
    highest_level = max(result["mean_level"] for result in results.values())
    _plot_learning_curves(curve_axes, runs, highest_level + 1)
    figure.suptitle(title, parse_math=False)
    final_axes.grid(alpha=0.25)
    curve_axes.grid(alpha=0.25)
    return figure


def _plot_final_levels(axes: Axes, results: Mapping[int, dict[str, Any]]) -> None:
    spacings = list(results)
    means = [result["mean_level"] for result in results.values()]
    margins = [_Z_95 * result["level_error"] for result in results.values()]
    axes.errorbar(spacings, means, margins, marker="o", capsize=3)
    axes.set(
        xlabel="levels from one reward to the next",
        xticks=spacings,
        ylabel="mean level",
        ylim=(0, None),
    )
    title = f"after training: {_EVALUATION_EPISODES:,} episodes, with 95% intervals"
    axes.set_title(title, fontsize=10)


def _plot_learning_curves(axes: Axes, runs: Mapping[int, Run], top: float) -> None:
    for spacing, run in runs.items():
        points = charts.metric_curves(run.metrics).get(("mean_level", ""))
        if points is not None:
            steps, levels = charts.smoothed(points).T
            axes.plot(steps, levels, label=f"every {spacing}")
    axes.set(xlabel="environment steps", ylim=(0, top))
    axes.set_title("in training", fontsize=10)
    axes.legend(fontsize=8, frameon=False, ncols=2)
