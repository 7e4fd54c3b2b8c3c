"""PPO's steps a second, end to end, beside stock Stable-Baselines3's, in one run.

python benchmarks/ppo_speed.py [walker] [recurrent] [hindsight]
"""

import resource
import tempfile
import time

from common import print_header, print_row, run_parts  # isort: skip
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import evergym
from evergym.algorithms.ppo.config import RecurrentConfig
from evergym.algorithms.ppo.model import sb3_arguments


def rate(model, steps):
    model.learn(1)
    start, before = time.perf_counter(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - before) / (time.perf_counter() - start)


def train(algorithm, env, **settings):
    """Steps a second after the first iteration, and the run's config and metrics."""
    with tempfile.TemporaryDirectory() as folder:
        run = evergym.train(algorithm, env, folder, progress=False, report=False, **settings)
        first, *_, last = run.metrics
        speed = (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
        return speed, run.config, run.metrics


def walker():
    """Unmodified PPO on both sides, each with the better of one and two threads for torch."""
    settings = {"n_steps": 128, "batch_size": 2048, "n_epochs": 4, "seed": 0}
    best = {}
    for threads in 1, 2:
        torch.set_num_threads(threads)
        for name, env, steps in [
            ("ours", evergym.make_sb3_env("BipedalWalker-v0", 64, 0), 300_000),
            ("theirs", make_vec_env("BipedalWalker-v3", 64, 0), 32_768),
        ]:
            best[name] = max(best.get(name, 0), rate(PPO("MlpPolicy", env, **settings), steps))
    print_header("stock PPO on", "our walker /s", "Gymnasium's /s", "ratio")
    print_row(
        "64 walkers", *(f"{v:,.0f}" for v in best.values()), f"{best['ours'] / best['theirs']:.1f}x"
    )


def recurrent():
    """Both sides get our environment, the same network and the same settings."""
    print_header("world", "LSTM", "steps", "ours /s", "stock /s", "ratio", "our return", "stock's")
    for env, steps, settings in [
        ("Minecraft2DSmall-v0", 600_000, {}),
        ("Minecraft2D-v0", 600_000, {}),
        ("Minecraft2D-v0", 200_000, {"lstm_hidden_size": 128, "critic": "lstm", "n_epochs": 2}),
    ]:
        ours, config, rows = train("recurrent-ppo", env, steps=steps, **settings)
        settings = RecurrentConfig(**config.settings)
        venv = evergym.make_sb3_env(env, settings.num_envs, 0)
        stock = RecurrentPPO(
            "MlpLstmPolicy", venv, seed=0, stats_window_size=500, **sb3_arguments(settings)
        )
        theirs = rate(stock, steps - settings.num_envs * settings.n_steps)
        print_row(
            env,
            f"{settings.lstm_hidden_size}, {settings.critic} critic",
            f"{steps:,}",
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            f"{ours / theirs:.1f}x",
            f"{np.mean([row['mean_return'] for row in rows[-3:]]):.2f}",
            f"{np.mean([episode['r'] for episode in stock.ep_info_buffer]):.2f}",
        )


def hindsight():
    speed, _, _ = train("byol-hindsight", "Minecraft2D-v0", steps=1e6, reward_every=0)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"byol-hindsight: {speed:,.0f} steps/s, or 50M in {50e6 / speed / 60:.1f} minutes")
    print(f"peak memory of this script: {memory:.1f} GB")


if __name__ == "__main__":
    run_parts(__doc__, walker, recurrent, hindsight)
