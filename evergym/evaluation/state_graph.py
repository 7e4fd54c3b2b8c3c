"""Builds the state graph of a saved recurrent policy, from its episodes."""

import string
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.evaluation.automaton import MAX_STATES, StateGraph
from evergym.evaluation.clustering import k_means
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.rendering.figures import PICTURE_SUFFIXES
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.saved import Run

_MAX_ENTRIES_IN_LEGEND = 6  # of the vector that a letter stands for


class _GraphSettings(EpisodeSeeds):
    episodes: int = Field(ge=1, le=10_000)
    states: int = Field(ge=1, le=MAX_STATES)
    symbols: int = Field(ge=1, le=len(string.ascii_lowercase))


def state_graph(
    run: str | PathLike[str],
    out: str | Path | bool | None = None,
    *,
    states: int = 8,
    symbols: int = 4,
    minimise: bool = False,
    episodes: int = 20,
    policy: str = "default",
    seed: int = 0,
    **changes: Any,
) -> StateGraph:
    """Cluster a recurrent policy's hidden vectors into states, and count the moves between them.

    Args:
        run: The run's folder.
        out: The picture to write, or True for one in the run's folder. By default there is none.
        states: The most states, besides the start.
        symbols: The number of clusters for observations and actions that are not discrete.
        minimise: Whether to merge the states that no inputs tell apart.
        episodes: The number of episodes to play.
        policy: The name of one of the run's policies.
        seed: The seed of the episodes and of the clustering.
        **changes: Changes to the environment, as for `evaluate`.
    """
    saved_run = Run(run)
    settings = _GraphSettings(episodes=episodes, seed=seed, states=states, symbols=symbols)
    agent = saved_run.policy(policy)
    network = agent.network
    if not network.has_memory:
        raise EvergymError(
            f"the policy of {saved_run.path} has no memory, so it has no states; "
            "train with --recurrent"
        )
    env = saved_run.preview(policy, **changes)
    path = saved_run.output(out, "state-graph", PICTURE_SUFFIXES, dict(env.task).values())

    rollout = Rollout(env)
    recorded = rollout.record([Job(agent, env.task, seed) for seed in settings.seeds()])
    observations = np.concatenate([episode.observations[:-1] for episode in recorded])
    actions = np.concatenate([episode.actions for episode in recorded])

    rng = np.random.default_rng(settings.seed)
    inputs, input_legend = _label_observations(
        observations, network.observation_space, rollout.traits.observation_names, settings, rng
    )
    outputs, output_legend = _label_actions(actions, network.action_space, settings, rng)

    episode_ends = np.cumsum([len(episode.actions) for episode in recorded])[:-1]
    graph = StateGraph.from_sequences(
        hidden=[episode.hidden for episode in recorded],
        inputs=[labels.tolist() for labels in np.split(inputs, episode_ends)],
        outputs=[labels.tolist() for labels in np.split(outputs, episode_ends)],
        states=settings.states,
        seed=settings.seed,
    )
    if minimise:
        graph = graph.minimised()
    if path:
        heading = f"{env.id}: arrows show what was observed, and states the usual action"
        graph.save(path, "\n".join([heading, *input_legend, *output_legend]))
    return replace(graph, path=path)


def _label_observations(
    observations: np.ndarray,
    space: spaces.Space[Any],
    names: Sequence[str] | None,
    settings: _GraphSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[str]]:
    """Return a label for each observation, and the lines of a legend if the labels need one."""
    if isinstance(space, spaces.Discrete):  # recorded as one-hot vectors
        return observations.argmax(axis=1) + space.start, []
    names = names or [f"input {index}" for index in range(observations.shape[1])]
    return _cluster_into_letters(observations, names, string.ascii_lowercase, settings.symbols, rng)


def _label_actions(
    actions: np.ndarray,
    space: spaces.Space[Any],
    settings: _GraphSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[str]]:
    """Return a label for each action, and the lines of a legend if the labels need one."""
    if isinstance(space, spaces.Discrete):
        return actions[:, 0].astype(int), []
    if actions.shape[1] == 1:  # one number is short enough to be its own label
        centres, clusters = k_means(actions, settings.states, rng)
        labels = np.array([f"{value:.2f}" for value in centres[:, 0]])
        return labels[clusters], []
    names = [f"action {index}" for index in range(actions.shape[1])]
    return _cluster_into_letters(actions, names, string.ascii_uppercase, settings.symbols, rng)


def _cluster_into_letters(
    vectors: np.ndarray,
    entry_names: Sequence[str],
    alphabet: str,
    num_clusters: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[str]]:
    """Return the letter of each vector's cluster, and a line for each letter's unusual entries."""
    mean = vectors.mean(axis=0)
    std = vectors.std(axis=0) + 1e-9
    scaled_centres, clusters = k_means(vectors / std, num_clusters, rng)
    legend = []
    for letter, centre in zip(alphabet, scaled_centres * std, strict=False):
        most_unusual = np.argsort(-abs(centre - mean) / std)[:_MAX_ENTRIES_IN_LEGEND]
        entries = [f"{entry_names[index]} {centre[index]:.2g}" for index in sorted(most_unusual)]
        legend.append(f"{letter}: {', '.join(entries)}")
    return np.array(list(alphabet))[clusters], legend
