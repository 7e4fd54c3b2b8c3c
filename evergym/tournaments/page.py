"""A tournament's page: ratings, the win matrix, and the shares of an evolving population."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evergym.rendering import charts
from evergym.rendering.pages import write_page
from evergym.tournaments.entrants import TRAITS


def write_tournament_page(path: Path, results: Mapping[str, Any]) -> None:
    """Write what `tournament` returns as one HTML page."""
    shares = {}
    if "evolution" in results:
        shares = {trait: _plot_shares(results["agents"], trait) for trait in TRAITS}
    write_page(path, "tournament.html", shares=shares, **results)


def _plot_shares(agents: Sequence[Mapping[str, Any]], trait: str) -> str:
    """Plot the share of the population that has each value of a trait, and return a data URI."""
    values = sorted({agent[trait] for agent in agents})
    histories = []
    labels = []
    for value in values:
        history = np.sum([agent["population"] for agent in agents if agent[trait] == value], axis=0)
        histories.append(history)
        labels.append(f"{value}\n{history[0]} → {history[-1]}")
    counts = np.array(histories)  # by [value, epoch]
    epochs = np.arange(counts.shape[1])

    axes = charts.new_axes(4.6, 2.9)
    areas = axes.stackplot(epochs, counts / counts.sum(axis=0), alpha=0.85)
    axes.set(xlabel="epoch", xlim=(0, epochs[-1]), ylim=(0, 1))
    axes.set_title(f"by {trait}", loc="left", fontsize=11)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    charts.side_legend(axes, areas[::-1], labels[::-1])  # from the top down, as they are stacked
    return charts.to_data_uri(axes)
