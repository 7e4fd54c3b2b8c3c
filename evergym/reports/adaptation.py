"""The report's section on adaptation: a plot of each strategy, and films of two side by side."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from evergym.core.environment import Environment
from evergym.core.strategy import Strategy
from evergym.evaluation.adaptation import (
    REPEATS,
    StrategyChoice,
    choose_strategies,
    compare_strategies,
    estimate,
)
from evergym.evaluation.watch import embed_film, file_stride, strategy_frames
from evergym.rendering import charts
from evergym.rendering.film import write_film
from evergym.reports.pooling import seed_groups
from evergym.rollout.adaptation import begin_pass, drift_of, pass_length
from evergym.rollout.strategy_loop import play_episodes
from evergym.runs.saved import Run

_MAX_FILMS = 3
_MAX_COLUMNS = 10
_MAX_EPISODES, _FEWEST_REPEATS = 2000, 4  # of each sequence, so that a report takes minutes at most
_GAP = 6  # pixels between the sides of a film


def _chart(curves: Mapping[str, Mapping[str, Any]], stages: Sequence[str] | None) -> str:
    axes = charts.new_axes(10, 4)
    lines = []
    for own in curves.values():
        mean = np.array(own["mean"])
        episodes = np.arange(len(mean)) + 1
        lines += axes.plot(episodes, mean, marker="o" if len(mean) <= 20 else "", markersize=4)
        if (width := own["interval"]) is not None:
            colour = lines[-1].get_color()
            axes.fill_between(episodes, mean - width, mean + width, color=colour, alpha=0.18, lw=0)
    axes.set(xlabel="episode", ylabel="mean return")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if stages:
        axes.set(xlabel="rounds", ylabel="share won", xticks=episodes, xticklabels=stages)
    axes.grid(alpha=0.25)
    charts.side_legend(axes, lines, list(curves))
    return charts.to_data_uri(axes)


def _side_by_side(films: Sequence[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """One that ends first stays on its last picture."""
    shown: list[Any] = [None] * len(films)
    for pictures in itertools.zip_longest(*films):
        shown = [last if new is None else new for last, new in zip(shown, pictures, strict=True)]
        margins = [(0, 0), (0, _GAP), (0, 0)]
        yield np.hstack([np.pad(own, margins, constant_values=255) for own in shown])[:, :-_GAP]


def _record(
    sides: Sequence[tuple[Environment, Strategy]], sequence: int, length: int, path: Path
) -> None:
    """The last episode of one pass."""
    with ExitStack() as stack:
        films = []
        for env, strategy in sides:
            simulator = stack.enter_context(closing(env.simulator()))
            simulator.prepare_to_draw()
            begin_pass(simulator, strategy, [sequence], np.random.default_rng(sequence))
            for number in range(length - 1):
                play_episodes(simulator, strategy, number)
            last = range(length - 1, length)
            films.append(strategy_frames(simulator, strategy, last, file_stride(simulator)))
        write_film(path, _side_by_side(films), simulator.fps / file_stride(simulator))


def section(runs: Sequence[Run], chosen: StrategyChoice) -> dict[str, Any] | None:
    """For runs that all drift alike."""
    if not all(run.config.task for run in runs):  # such as another package's, which may be absent
        return None
    envs = {run.path: run.environment(held_out=True) for run in runs}
    drifts = {(env.id, drift_of(env)) for env in envs.values()}
    if len(drifts) > 1 or not (drift := drifts.pop()[1]):
        return None
    groups, curves, players = seed_groups(runs), {}, {}
    length = pass_length(drift, None)
    repeats = min(REPEATS, max(_MAX_EPISODES // length, _FEWEST_REPEATS))
    for group, members in groups.items():
        results = []
        for run in members[::-1]:
            strategies = choose_strategies(run.strategies(), chosen)
            found = compare_strategies(envs[run.path], strategies, repeats)
            results.append(
                {n: own.get("success_rate", own) for n, own in found["strategies"].items()}
            )
        for name, strategy in strategies.items():
            label = f"{group}: {name}" if len(groups) > 1 and name != group else name
            seeds = [own[name] for own in results if name in own]  # some may still be warming up
            means = np.array([[own["mean"] for own in seeds]])
            curves[label] = estimate(means) if len(seeds) > 1 else seeds[0]
            players[label] = run.preview(held_out=True), strategy
    first, points = next(iter(players)), len(next(iter(curves.values()))["mean"])
    adapting = next((label for label, (_, own) in players.items() if own.needs_steps), first)
    frozen = [label for label in players if label.rpartition(" ")[2] == "none"]
    shown = list(dict.fromkeys([adapting, *frozen[-1:]]))
    sides = [players[label] for label in shown]
    return {
        "chart": _chart(curves, found.get("stages")),
        "curves": curves,
        "columns": np.unique(np.linspace(0, points - 1, _MAX_COLUMNS).round().astype(int)).tolist(),
        "stages": found.get("stages"),
        "length": length,
        "sequences": drift.sequences,
        "repeats": repeats,
        "pooled": len(groups) < len(runs),
        "shown": shown,
        "films": [
            {"name": name, **embed_film(functools.partial(_record, sides, sequence, length))}
            for sequence, name in enumerate(drift.sequences[:_MAX_FILMS])
        ],
    }
