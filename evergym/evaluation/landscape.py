"""Measures a policy's fitness over a grid of values for two or three of its weights."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from evergym.core.errors import EvergymError
from evergym.core.settings import OneOrMore, Settings
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.evaluation.landscape_drawing import Landscape
from evergym.policies.policy import Policy
from evergym.rendering.figures import PICTURE_SUFFIXES
from evergym.rendering.film import FILM_SUFFIXES
from evergym.rollout.rollout import Rollout
from evergym.runs.progress import progress_bar
from evergym.runs.saved import Run

_MAX_POINTS = 200_000_000

# The grid is played in batches, to bound the memory and the time that each takes.
_MAX_BATCH_PARAMETERS = 2**21
_MAX_BATCH_STEPS = 2**25
_MIN_BATCH_POINTS = 16


class _Grid(Settings):
    """The part of the space of weights to look at. The fields are arguments of `landscape`."""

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
        num_points = int(np.prod(self.counts()))
        if num_points > _MAX_POINTS:
            raise ValueError(f"that is {num_points:,} points; the limit is {_MAX_POINTS:,}")
        return self

    def counts(self) -> list[int]:
        """Return the number of values to try for each weight."""
        return [self.size, self.size, self.frames][: len(self.weights)]

    def values(self, policy: Policy) -> list[np.ndarray]:
        """Return the values to try for each weight, centred on the policy's value."""
        num_weights = policy.network.num_weights
        for index in self.weights:
            if not 0 <= index < num_weights:
                raise EvergymError(
                    f"weight {index} is out of range: "
                    f"the policy has {num_weights:,}, from 0 to {num_weights - 1}"
                )
        centres = policy.weights[list(self.weights)]
        root_mean_square = float(np.sqrt(np.mean(policy.weights**2))) or 1.0
        default_spans = 2 * np.maximum(abs(centres), root_mean_square / 4)
        spans = np.broadcast_to(self.span or default_spans, len(centres))
        return [
            centre + np.linspace(-span, span, count)
            for centre, span, count in zip(centres, spans, self.counts(), strict=True)
        ]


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

    Args:
        run: The run's folder.
        out: The picture or film to write, or True for one in the run's folder. By default there is
            none.
        weights: The indices of the weights to vary. With three, the third varies through a film.
        span: How far each weight goes either side of its value: one number, or one for each. By
            default it is twice the weight's size, and at least half the root mean square of all.
        size: The number of values of the first weight, and of the second.
        frames: The number of values of the third weight.
        episodes: The number of episodes at each point. Every point gets the same ones.
        policy: The name of one of the run's policies.
        seed: The seed of the episodes.
        threads: The number of threads that step the environment.
        progress: Whether to show a progress bar.
        **changes: Changes to the environment, as for `evaluate`.
    """
    saved_run = Run(run)
    seeds = EpisodeSeeds(episodes=episodes, seed=seed).seeds()
    unchecked: dict[str, Any] = {"weights": weights, "span": span, "size": size, "frames": frames}
    grid = _Grid(**unchecked)
    agent = saved_run.policy(policy)
    values = grid.values(agent)
    env = saved_run.preview(policy, **changes)
    suffixes = FILM_SUFFIXES if len(grid.weights) == 3 else PICTURE_SUFFIXES
    stem = "-".join(["landscape", *map(str, grid.weights)])
    path = saved_run.output(out, stem, suffixes, dict(env.task).values())

    rollout = Rollout(env, threads)
    fitness = _score_grid(rollout, agent, grid.weights, values, seeds, progress)

    names = [
        f"weight {index}: {agent.network.weight_name(index, rollout.traits.observation_names)}"
        for index in grid.weights
    ]
    title = f"{env.id}, episodes of up to {env.max_steps:,} steps"
    result = Landscape(fitness, values, names, title, path)
    if path:
        result.save(path)
    return result


def _score_grid(
    rollout: Rollout,
    policy: Policy,
    weight_indices: Sequence[int],
    values: Sequence[np.ndarray],
    seeds: Sequence[int],
    progress: bool,
) -> np.ndarray:
    """Return the mean return at each point. The first weight varies along the last axis."""
    shape = [len(weight_values) for weight_values in reversed(values)]
    fitness = np.empty(np.prod(shape), np.float32)
    tasks = [rollout.env.task] * len(seeds)
    max_batch_episodes = min(
        _MAX_BATCH_PARAMETERS // len(policy.parameters),
        _MAX_BATCH_STEPS // (rollout.env.max_steps or 1),
    )
    batch_size = max(max_batch_episodes // len(seeds), _MIN_BATCH_POINTS)

    with progress_bar("landscape", progress) as show_progress:
        for start in range(0, len(fitness), batch_size):
            end = min(start + batch_size, len(fitness))
            coordinates = np.unravel_index(np.arange(start, end), shape)[::-1]
            population = np.tile(policy.weights, (end - start, 1))
            for axis, weight_index in enumerate(weight_indices):
                population[:, weight_index] = values[axis][coordinates[axis]]
            scores = rollout.run_population(policy, population, tasks, seeds)
            fitness[start:end] = scores.returns.mean(axis=1)
            show_progress(end / len(fitness), {"steps": rollout.steps})
    return fitness.reshape(shape)
