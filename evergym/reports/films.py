"""Chooses an episode of a policy for a report, and films it."""

import functools
from contextlib import closing
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.evaluation.watch import embed_film, record_film
from evergym.rollout.jobs import Job, share_reaching
from evergym.rollout.rollout import Rollout
from evergym.runs.saved import Run

_EPISODES_FOR_MEDIAN = 9
_EPISODES_FOR_BEST_LEVEL = 500


def film_policy(run: Run, name: str) -> dict[str, Any]:
    """Film one of a run's policies, and return the film and its caption's values for films.html.

    The film shows the episode with the median return. Where the environment has levels, it shows
    the shortest of the episodes that reach the highest level.
    """
    try:
        env = run.environment(name)
    except EvergymError as error:  # the environment's package may no longer be installed
        return {"name": name, "problem": str(error)}
    policy = run.policy(name)
    rollout = Rollout(env)
    level_names = rollout.traits.level_names
    episodes = _EPISODES_FOR_BEST_LEVEL if level_names else _EPISODES_FOR_MEDIAN
    seeds = EpisodeSeeds(episodes=episodes, seed=run.config.seed).seeds()
    scores = rollout.run([Job(policy, env.task, seed) for seed in seeds])

    film: dict[str, Any] = {"name": name, "episodes": episodes}
    if level_names:
        chosen = int(np.lexsort((scores.lengths, -scores.levels))[0])
        film["level"] = scores.levels[chosen]
        film["shares"] = share_reaching(scores.levels, level_names)
    else:
        chosen = int(np.argsort(scores.returns)[episodes // 2])
    film["score"] = scores.returns[chosen]
    film["length"] = scores.lengths[chosen]

    preview = run.preview(name)
    if preview.max_steps and film["length"] > preview.max_steps:
        film["cut_at"] = preview.max_steps
    with closing(preview.simulator()) as simulator:
        record = functools.partial(record_film, simulator, policy, [seeds[chosen]])
        return film | embed_film(record)
