"""A tournament's page: ratings, the win matrix, and the shares of an evolving population."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evergym.rendering import charts
from evergym.rendering.pages import write_page
from evergym.tournaments.entrants import TRAITS


def _stacked(agents: Sequence[Mapping[str, Any]], trait: str) -> str:
    kinds = sorted({agent[trait] for agent in agents})
    counts = np.array(
        [np.sum([own["population"] for own in agents if own[trait] == kind], 0) for kind in kinds]
    )
    axes, epochs = charts.new_axes(4.6, 2.9), np.arange(counts.shape[1])
    areas = axes.stackplot(epochs, counts / counts.sum(axis=0), alpha=0.85)
    axes.set(xlabel="epoch", xlim=(0, epochs[-1]), ylim=(0, 1))
    axes.set_title(f"by {trait}", loc="left", fontsize=11)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{kind}\n{own[0]} → {own[-1]}" for kind, own in zip(kinds, counts, strict=True)]
    charts.side_legend(axes, areas[::-1], labels[::-1])
    return charts.to_data_uri(axes)


def write_tournament(path: Path, found: Mapping[str, Any]) -> None:
    traits = TRAITS if "evolution" in found else ()
    shares = {trait: _stacked(found["agents"], trait) for trait in traits}
    write_page(path, "tournament.html", shares=shares, **found)
