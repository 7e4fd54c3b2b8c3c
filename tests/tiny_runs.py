"""For each algorithm, an environment and settings that reach all of its paths in seconds."""

from helpers import DOUBLE, SINGLE, SMALL, SUMO, TINY_POET, WALKER

import evergym

ALGORITHMS = [listing.name for listing in evergym.catalogue()["algorithms"]]
TINY_PPO = {
    "num_envs": 256,
    "n_steps": 16,
    "batch_size": 4096,
    "n_epochs": 1,
    "hidden": 8,
    "lstm_hidden_size": 8,
    "encoder": 16,
}
TINY_BONUS = {
    "env": DOUBLE,
    "bonus_width": 8,
    "embedding": 8,
    "bonus_batch": 4096,
    "max_episode_steps": 60,
}
GROWING_POLE = {
    "env": SINGLE,
    "wrap": "drift(half_length_1=random_walk(1, 0.5, 0.5, 3), episodes=3)",
    "max_episode_steps": 40,
}
SETTINGS = {
    "es": {
        "population": 140,
        "hidden": 8,
        "max_episode_steps": 60,
        "recurrent": True,
        "eval_every": 2,
    },
    **dict.fromkeys(["poet", "enhanced-poet"], TINY_POET),
    "direct-curriculum": {"population": 8, "max_episode_steps": 60, "parent_score": -200, "gap": 2},
    "accel": TINY_PPO | {"max_episode_steps": 30, "buffer_size": 20, "scored_together": 16},
    "domain-randomisation": TINY_PPO | {"max_episode_steps": 30},
    "cma-es": {"hidden": 2, "max_episode_steps": 60, "population": 80, "patience": 3, "growth": 1},
    "self-adaptive-es": {"hidden": [], "max_episode_steps": 60, "order": 3, "population": 80},
    "ppo": TINY_PPO,
    "recurrent-ppo": TINY_PPO | {"env": SMALL, "wrap": "remote-tv"},
    **dict.fromkeys(["rnd", "byol-explore", "byol-hindsight"], TINY_PPO | TINY_BONUS),
    "meta-ppo": GROWING_POLE
    | {"num_envs": 64, "batch_episodes": 128, "n_epochs": 1, "hidden": 8}
    | {"gain_steps": 1, "inner_steps": 1, "warm_up": 10_000, "unadapted": 0.5},
    "rl2": GROWING_POLE | TINY_PPO,
    "self-play": TINY_PPO | {"env": SUMO, "num_envs": 8, "version_every": 2, "bout_steps": 5},
    # Their goal is out of reach, so they go on until the budget ends.
    "dynamic-programming": {
        "env": SINGLE,
        "max_episode_steps": 9000,
        "discount": 0.9,
        "samples": 8,
    },
    "estimation-exploration": {
        "env": DOUBLE,
        "max_episode_steps": 60,
        "tests": "disagreement",
        "test_steps": 5,
        "simulators": 5,
        "fit_generations": 2,
        "generations": 3,
        "population": 12,
    },
}


def train(algorithm, out, **arguments):
    defaults = {"env": WALKER, "report": False, **SETTINGS[algorithm]}
    return evergym.train(algorithm, out=out, **defaults | arguments)
