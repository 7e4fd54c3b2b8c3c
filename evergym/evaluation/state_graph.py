"""The state graph of a saved recurrent policy, from its episodes."""

import string
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from evergym.core.errors import EvergymError
from evergym.evaluation.automaton import MAX_STATES, StateGraph, cluster
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.rendering.figures import PICTURE_SUFFIXES
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.saved import Run

_MAX_NAMED = 6  # entries of a vector that a key spells out


class Coarseness(EpisodeSeeds):
    episodes: int = Field(ge=1, le=10_000)
    states: int = Field(ge=1, le=MAX_STATES)
    symbols: int = Field(ge=1, le=26)


def _symbols(
    rows: np.ndarray, names: list[str], letters: str, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """A letter for each row, by clustering, and a key to the letters."""
    spread = rows.std(axis=0) + 1e-9
    centres, labels = cluster(rows / spread, count, rng)
    centres, key = centres * spread, []
    for letter, centre in zip(letters, centres, strict=False):
        telling = np.argsort(-abs(centre - rows.mean(axis=0)) / spread)[:_MAX_NAMED]
        key.append(
            f"{letter}: " + ", ".join(f"{names[i]} {centre[i]:.2g}" for i in sorted(telling))
        )
    return np.array(list(letters))[labels], key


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
    """Cluster a recurrent policy's hidden vectors into `states`, and count the moves between them.

    Observations and actions that are not discrete are clustered too, into `symbols`. The picture
    goes to `out` or, if that is True, to the run's folder. `changes` are as for `evaluate`.
    """
    saved = Run(run)
    chosen = Coarseness(episodes=episodes, seed=seed, states=states, symbols=symbols)
    agent = saved.policy(policy)
    if not (network := agent.network).has_memory:
        raise EvergymError(
            f"the policy of {saved.path} has no memory, so it has no states; train with --recurrent"
        )
    env = saved.preview(policy, **changes)
    path = saved.output(out, "state-graph", PICTURE_SUFFIXES, dict(env.task).values())
    rollout, rng = Rollout(env), np.random.default_rng(chosen.seed)
    played = rollout.record([Job(agent, env.task, seed) for seed in chosen.seeds()])
    seen = np.concatenate([episode.observations[:-1] for episode in played])
    actions = np.concatenate([episode.actions for episode in played])

    key = [f"{env.id}: arrows show what was observed, and states the usual action"]
    if isinstance(space := network.observation_space, spaces.Discrete):
        inputs = seen.argmax(axis=1) + space.start
    else:
        names = list(
            rollout.traits.observation_names or [f"input {i}" for i in range(seen.shape[1])]
        )
        inputs, lines = _symbols(seen, names, string.ascii_lowercase, chosen.symbols, rng)
        key += lines
    if isinstance(network.action_space, spaces.Discrete):
        outputs = actions[:, 0].astype(int)
    elif actions.shape[1] == 1:
        centres, labels = cluster(actions, chosen.states, rng)
        outputs = np.array([f"{value:.2f}" for value in centres[:, 0]])[labels]
    else:
        names = [f"action {i}" for i in range(actions.shape[1])]
        outputs, lines = _symbols(actions, names, string.ascii_uppercase, chosen.symbols, rng)
        key += lines

    ends = np.cumsum([len(episode.actions) for episode in played])[:-1]
    heard, said = ([part.tolist() for part in np.split(own, ends)] for own in (inputs, outputs))
    hidden = [episode.hidden for episode in played]
    graph = StateGraph.from_sequences(hidden, heard, said, chosen.states, chosen.seed)
    graph = replace(graph.minimised() if minimise else graph, path=path)
    if path:
        graph.save(path, "\n".join(key))
    return graph
