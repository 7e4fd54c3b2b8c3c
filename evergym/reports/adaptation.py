"""The report's section on adaptation: a plot of each strategy, and films of two side by side."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.strategy import Strategy
from evergym.core.traits import DriftSpec
from evergym.evaluation.adaptation import (
    DEFAULT_REPEATS,
    StrategyChoice,
    choose_strategies,
    compare_strategies,
    mean_and_interval,
)
from evergym.evaluation.watch import embed_film, file_stride, strategy_frames
from evergym.rendering import charts
from evergym.rendering.film import write_film
from evergym.reports.pooling import seed_groups
from evergym.rollout.adaptation import begin_pass, drift_of, pass_length
from evergym.rollout.strategy_loop import play_episodes
from evergym.runs.config import algorithm_type
from evergym.runs.saved import Run

# Long passes are repeated less often, so that a report takes minutes at most.
_MAX_EPISODES_PER_SEQUENCE = 2000
_MIN_REPEATS = 4

_MAX_FILMS = 3
_MAX_TABLE_COLUMNS = 10
_MAX_MARKED_POINTS = 20
_FILM_GAP_PIXELS = 6


class _StrategyResult(NamedTuple):
    """How one strategy of a group of runs did, and what is needed to film it."""

    curve: Mapping[str, Any]
    """The "mean" and the "interval" at each point of a pass."""

    stages: Sequence[str] | None
    """Where a round has several episodes, the rounds that each point covers."""

    strategy: Strategy
    preview_env: Environment


def adaptation_results(runs: Sequence[Run], chosen: StrategyChoice) -> dict[str, Any] | None:
    """Compare the runs' strategies, and return the values for adaptation.html.

    Returns None unless all the runs have the same id and the same drift.
    """
    drift = _shared_drift(runs)
    if drift is None:
        return None
    try:
        for run in runs:
            algorithm_type(run.config.algorithm)
    except EvergymError as error:  # strategies come from the algorithm, whose package may be gone
        return {"problem": str(error)}

    length = pass_length(drift, None)
    repeats = min(DEFAULT_REPEATS, max(_MAX_EPISODES_PER_SEQUENCE // length, _MIN_REPEATS))
    groups = seed_groups(runs)
    results: dict[str, _StrategyResult] = {}
    for group, members in groups.items():
        for name, result in _evaluate_group(members, chosen, repeats).items():
            label = f"{group}: {name}" if len(groups) > 1 and name != group else name
            results[label] = result

    filmed = _choose_filmed(results)
    sides = [results[label] for label in filmed]
    films = []
    for sequence, name in enumerate(drift.sequences[:_MAX_FILMS]):
        record = functools.partial(_film_last_episode, sides, sequence, length)
        films.append({"name": name, **embed_film(record)})

    curves = {label: result.curve for label, result in results.items()}
    first_result = next(iter(results.values()))
    last_point = len(first_result.curve["mean"]) - 1
    columns = np.unique(np.linspace(0, last_point, _MAX_TABLE_COLUMNS).round().astype(int))
    return {
        "chart": _plot_strategies(curves, first_result.stages),
        "curves": curves,
        "columns": columns.tolist(),
        "stages": first_result.stages,
        "length": length,
        "sequences": drift.sequences,
        "repeats": repeats,
        "pooled": len(groups) < len(runs),
        "filmed": filmed,
        "films": films,
    }


def _shared_drift(runs: Sequence[Run]) -> DriftSpec | None:
    """Return the held-out drift that all the runs follow, if there is one."""
    if not all(run.config.task for run in runs):  # with no task fields, nothing can drift
        return None
    try:
        envs = [run.environment(held_out=True) for run in runs]
    except EvergymError:  # its package may be gone, which the run's own report says
        return None
    drifts = {(env.id, drift_of(env)) for env in envs}
    if len(drifts) > 1:
        return None
    _env_id, drift = drifts.pop()
    return drift


def _evaluate_group(
    runs: Sequence[Run], chosen: StrategyChoice, repeats: int
) -> dict[str, _StrategyResult]:
    """Evaluate the strategies of the group's first run, each over all the seeds that have it."""
    curves_by_seed = []
    for run in reversed(runs):  # so that the loop leaves the first run's strategies
        strategies = choose_strategies(run.strategies(), chosen)
        comparison = compare_strategies(run.environment(held_out=True), strategies, repeats)
        # Where a round has several episodes, the share won is plotted in place of the return.
        curves_by_seed.append(
            {
                name: scores.get("success_rate", scores)
                for name, scores in comparison["strategies"].items()
            }
        )

    preview_env = runs[0].preview(held_out=True)
    results = {}
    for name, strategy in strategies.items():
        # A seed that is still warming up lacks some strategies.
        curves = [seed_curves[name] for seed_curves in curves_by_seed if name in seed_curves]
        if len(curves) > 1:
            curve = mean_and_interval(np.array([[curve["mean"] for curve in curves]]))
        else:
            [curve] = curves
        results[name] = _StrategyResult(curve, comparison.get("stages"), strategy, preview_env)
    return results


def _plot_strategies(curves: Mapping[str, Mapping[str, Any]], stages: Sequence[str] | None) -> str:
    axes = charts.new_axes(10, 4)
    lines = []
    for curve in curves.values():
        mean = np.array(curve["mean"])
        episodes = np.arange(len(mean)) + 1
        marker = "o" if len(mean) <= _MAX_MARKED_POINTS else ""
        [line] = axes.plot(episodes, mean, marker=marker, markersize=4)
        lines.append(line)
        if curve["interval"] is not None:
            low, high = mean - curve["interval"], mean + curve["interval"]
            axes.fill_between(episodes, low, high, color=line.get_color(), alpha=0.18, lw=0)
    axes.set(xlabel="episode", ylabel="mean return")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if stages:
        axes.set(xlabel="rounds", ylabel="share won", xticks=episodes, xticklabels=stages)
    axes.grid(alpha=0.25)
    charts.side_legend(axes, lines, list(curves))
    return charts.to_data_uri(axes)


def _choose_filmed(results: Mapping[str, _StrategyResult]) -> list[str]:
    """Choose the first strategy that adapts, and the last one named "none" to show beside it."""
    adapting = [label for label, result in results.items() if result.strategy.needs_steps]
    frozen = [label for label in results if label.rpartition(" ")[2] == "none"]
    filmed = [adapting[0] if adapting else next(iter(results))]
    if frozen and frozen[-1] not in filmed:
        filmed.append(frozen[-1])
    return filmed


def _film_last_episode(
    sides: Sequence[_StrategyResult], sequence: int, length: int, path: Path
) -> None:
    """Take each strategy through one pass of `length` episodes, and film their last together."""
    with ExitStack() as stack:
        films = []
        for side in sides:
            simulator = stack.enter_context(closing(side.preview_env.simulator()))
            simulator.prepare_to_draw()
            begin_pass(simulator, side.strategy, [sequence], np.random.default_rng(sequence))
            for episode in range(length - 1):
                play_episodes(simulator, side.strategy, episode)
            stride = file_stride(simulator)
            last_episode = range(length - 1, length)
            films.append(strategy_frames(simulator, side.strategy, last_episode, stride))
        write_film(path, _side_by_side(films), simulator.fps / stride)


def _side_by_side(films: Sequence[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """Join films from left to right. One that ends early stays on its last picture."""
    right_margin = [(0, 0), (0, _FILM_GAP_PIXELS), (0, 0)]
    latest: dict[int, np.ndarray] = {}
    for pictures in itertools.zip_longest(*films):
        for side, picture in enumerate(pictures):
            if picture is not None:
                latest[side] = np.pad(picture, right_margin, constant_values=255)
        yield np.hstack(list(latest.values()))[:, :-_FILM_GAP_PIXELS]
