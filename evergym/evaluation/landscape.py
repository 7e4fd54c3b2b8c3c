"""A policy's fitness over two of its weights, and over a third in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from evergym.core.errors import EvergymError
from evergym.core.settings import OneOrMore, Settings
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.policies.policy import Policy
from evergym.rendering.figures import PICTURE_SUFFIXES, FigureRecorder, save_figure
from evergym.rendering.film import FILM_SUFFIXES, write_film
from evergym.rollout.rollout import Rollout
from evergym.runs.progress import progress_bar
from evergym.runs.saved import Run

MAX_POINTS = 200_000_000
_BATCH_NUMBERS, _BATCH_STEPS = 2**21, 2**25  # the most that one rollout holds, and may take
_FPS = 10


class Slice(Settings):
    """Which part of the space of weights to look at."""

    weights: tuple[int, ...] = Field(min_length=2, max_length=3)
    span: Annotated[tuple[Annotated[float, Field(gt=0, le=1e6)], ...], OneOrMore] | None
    size: int = Field(ge=2, le=4096)
    frames: int = Field(ge=2, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.weights)) < len(self.weights):
            raise ValueError(f"the weights must differ; got {list(self.weights)}")
        if self.span is not None and len(self.span) not in (1, len(self.weights)):
            raise ValueError("give one span, or one for each weight")
        if (points := self.size**2 * (self.frames if self.weights[2:] else 1)) > MAX_POINTS:
            raise ValueError(f"that is {points:,} points; the limit is {MAX_POINTS:,}")
        return self

    def values(self, policy: Policy) -> list[np.ndarray]:
        """For each weight, the values to try: they are centred on the policy's own."""
        size = policy.network.num_weights
        for index in self.weights:
            if not 0 <= index < size:
                raise EvergymError(
                    f"weight {index} is out of range: the policy has {size:,}, from 0 to {size - 1}"
                )
        own = policy.weights[list(self.weights)]
        usual = float(np.sqrt(np.mean(policy.weights**2))) or 1.0
        spans = np.broadcast_to(self.span or 2 * np.maximum(abs(own), usual / 4), len(own))
        counts = self.size, self.size, self.frames
        return [w + np.linspace(-s, s, n) for w, s, n in zip(own, spans, counts, strict=False)]


@dataclass(frozen=True)
class Landscape:
    fitness: np.ndarray
    """Mean returns, by [second weight, first weight]; with a third, by [third, second, first]."""

    values: list[np.ndarray]
    names: list[str]
    """For each weight: the values tried, and what it joins."""

    title: str
    path: Path | None

    def _figure(self) -> tuple[Figure, Any, Any]:
        pixels, (low, high) = (
            max(self.fitness.shape[-1], 600),
            (self.fitness.min(), self.fitness.max()),
        )
        # The margins are fixed in pixels, so that no point of the grid is lost.
        width, height = pixels + 210 + pixels % 2, pixels + 120 + pixels % 2
        figure = Figure((width / 100, height / 100), 100)
        axes = figure.add_axes((80 / width, 60 / height, pixels / width, pixels / height))
        bar = figure.add_axes(((pixels + 96) / width, 60 / height, 20 / width, pixels / height))
        halves = [(own[1] - own[0]) / 2 for own in self.values[:2]]
        x, y = ((v[0] - half, v[-1] + half) for v, half in zip(self.values, halves, strict=False))
        image = axes.imshow(
            self.fitness.reshape(-1, *self.fitness.shape[-2:])[0],
            norm=(LogNorm if 0 < 20 * low < high else Normalize)(low, high),
            extent=(*x, *y),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            cmap="magma",
        )
        [own] = axes.plot(np.mean(x), np.mean(y), "+", color="deepskyblue", markersize=14, mew=2)
        axes.set_xlabel(self.names[0], parse_math=False)
        axes.set_ylabel(self.names[1], parse_math=False)
        figure.colorbar(image, bar, label="return")
        figure.text(80 / width, 1 - 24 / height, self.title, fontsize=11, parse_math=False)
        note = figure.text(
            80 / width, 1 - 46 / height, "+ marks the saved policy", parse_math=False
        )
        return figure, image, (own, note)

    def _frames(self) -> Iterator[np.ndarray]:
        figure, image, (own, note) = self._figure()
        camera, third = FigureRecorder(figure, [image, own, note]), self.values[2]
        for fitness, value in zip(self.fitness, third, strict=True):
            image.set_data(fitness)
            note.set_text(f"{self.names[2]} = {value:.3g}; the saved policy has {third.mean():.3g}")
            yield camera.picture()

    def save(self, path: str | PathLike[str]) -> None:
        """A picture or, with a third weight, a film."""
        if self.fitness.ndim == 3:
            write_film(Path(path).expanduser(), self._frames(), _FPS)
        else:
            save_figure(self._figure()[0], Path(path).expanduser())


def landscape(
    run: str | PathLike[str],
    out: str | Path | bool | None = None,
    *,
    weights: tuple[int, ...] = (0, 1),
    span: float | tuple[float, ...] | None = None,
    size: int = 200,
    frames: int = 21,
    episodes: int = 1,
    policy: str = "default",
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **changes: Any,
) -> Landscape:
    """Score a run's policy with two or three of its weights set to each point of a grid.

    Each weight runs `span` either side of its own value, and every point gets the same episodes.
    The picture or film goes to `out` or, if that is True, to the run's folder. `changes` are as
    for `evaluate`.
    """
    saved, seeds = Run(run), EpisodeSeeds(episodes=episodes, seed=seed).seeds()
    asked: dict[str, Any] = {"weights": weights, "span": span, "size": size, "frames": frames}
    chosen, agent = (
        Slice(**asked),
        saved.policy(policy),
    )
    values, env = chosen.values(agent), saved.preview(policy, **changes)
    suffixes = FILM_SUFFIXES if len(values) == 3 else PICTURE_SUFFIXES
    stem = "-".join(["landscape", *map(str, chosen.weights)])
    path = saved.output(out, stem, suffixes, dict(env.task).values())

    rollout, shape = Rollout(env, threads), [len(own) for own in values[::-1]]
    fitness, tasks = np.empty(np.prod(shape), np.float32), [env.task] * len(seeds)
    most = min(_BATCH_NUMBERS // len(agent.parameters), _BATCH_STEPS // (env.max_steps or 1))
    batch = max(most // len(seeds), 16)
    with progress_bar("landscape", progress) as show:
        for start in range(0, len(fitness), batch):
            points = np.arange(start, min(start + batch, len(fitness)))
            rows = np.tile(agent.weights, (len(points), 1))
            places = np.unravel_index(points, shape)[::-1]
            for index, own, place in zip(chosen.weights, values, places, strict=True):
                rows[:, index] = own[place]
            fitness[points] = rollout.run_population(agent, rows, tasks, seeds).returns.mean(axis=1)
            show((points[-1] + 1) / len(fitness), {"steps": rollout.steps})

    names = [
        f"weight {index}: {agent.network.weight_name(index, rollout.traits.observation_names)}"
        for index in chosen.weights
    ]
    title = f"{env.id}, episodes of up to {env.max_steps:,} steps"
    found = Landscape(fitness.reshape(shape), values, names, title, path)
    if path:
        found.save(path)
    return found
