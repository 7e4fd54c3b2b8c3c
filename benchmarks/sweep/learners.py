"""Each algorithm end to end, on a task, a seed and a network that no preset was tuned on."""

import tempfile
import time

import peers
import torch
import torch._dynamo  # now: it loads Triton, which crashes if the peers' OpenGL came first
from common import print_header, print_row
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from timing import beside, short, stopwatch

import evergym
from evergym.algorithms.meta.learner import MetaLearner
from evergym.algorithms.model_based.dynamic_programming.algorithm import DynamicProgramming
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.model import sb3_arguments
from evergym.bonuses.callback import Curiosity
from evergym.compiled.simulator import CompiledSimulator
from evergym.envs.creatures.simulator import MujocoSimulator
from evergym.rollout.rollout import Rollout

SECONDS, WALKER = 5, "BipedalWalker-v0"
HILLS = {"roughness": 1.7, "hidden": [56, 24]}
# Simulators, episodes, gradient updates and models: what any implementation must compute.
WORK = [
    *((kind, "advance") for kind in (CompiledSimulator, MujocoSimulator)),
    *((kind, "train") for kind in (PPO, RecurrentPPO)),
    (Rollout, "_run_loop"),
    (Curiosity, "_on_rollout_end"),
    (MetaLearner, "_update"),
    (DynamicProgramming, "_solve"),
]


class Pooled(DummyVecEnv):
    """EnvPool's walkers, for stock Stable-Baselines3."""

    def __init__(self, lanes):
        self.pool, self.render_mode = peers.envpool("BipedalWalker-v3", lanes, 2), None
        VecEnv.__init__(self, lanes, self.pool.observation_space, self.pool.action_space)

    def get_attr(self, name, indices=None):
        return [getattr(self, name)] * self.num_envs

    def reset(self):
        return self.pool.reset()[0]

    def step_wait(self):
        return peers.sb3_results(*self.pool.step(self.actions))


def stock(config):
    """Its steps a second, with the same network and sizes."""
    kind, policy = (RecurrentPPO, "MlpLstmPolicy") if config.recurrent else (PPO, "MlpPolicy")
    model, rates = kind(policy, VecNormalize(Pooled(config.num_envs)), **sb3_arguments(config)), []
    for threads in 1, 2:
        torch.set_num_threads(threads)
        start, before = time.perf_counter(), model.num_timesteps
        while time.perf_counter() - start < SECONDS / 2:
            model.learn(1, reset_num_timesteps=False)
        rates.append((model.num_timesteps - before) / (time.perf_counter() - start))
    return max(rates)


def ours(algorithm, env, seconds=SECONDS, **settings):
    """Steps a second after the first iteration, the share of that time in `WORK`, and settings."""
    marks = []
    with tempfile.TemporaryDirectory() as folder, stopwatch(*WORK) as spent:

        def mark(row):
            marks.append((row["steps"], row["seconds"], spent[0]))
            return row["seconds"] < marks[0][1] + seconds

        quiet = {"progress": False, "report": False, "callbacks": [mark], "eval_every": 0}
        run = evergym.train(algorithm, env, folder, seed=77, **quiet, **settings)
    steps, seconds, inside = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return steps / seconds, inside / seconds, run.config.settings


def learners():
    print_header("algorithm", "on", "steps a second", "beside", "time in simulating and updating")
    for algorithm, settings in {
        "es": {},
        "es --preset paper": {"preset": "paper"},
        "cma-es": {"hidden": [6]},
        "self-adaptive-es": {"hidden": [6]},
        **{key: {} for key in ["poet", "enhanced-poet", "direct-curriculum"]},
    }.items():
        rate, share, _ = ours(algorithm.split()[0], WALKER, 2 * SECONDS, **HILLS | settings)
        steps, seconds = peers.plain_es(2 * SECONDS)
        cell = beside(rate, steps / seconds)
        print_row(f"`{algorithm}`", "walker", cell, "Gymnasium + NumPy", f"{share:.0%}")
    for algorithm in (
        *("ppo", "recurrent-ppo", "rnd", "byol-explore", "byol-hindsight"),
        *("domain-randomisation", "accel", "rl2", "meta-ppo"),
    ):
        rate, share, used = ours(algorithm, WALKER, **HILLS)
        config = LearnerConfig(**{k: v for k, v in used.items() if k in LearnerConfig.model_fields})
        cell = beside(rate, stock(config))
        print_row(f"`{algorithm}`", "walker", cell, "stock PPO on EnvPool", f"{share:.0%}")
    for algorithm, env, settings in [
        ("self-play", "RoboSumo", {"hidden": [56, 24]}),
        ("dynamic-programming", "DoubleCartPole", {"half_length_2": 0.42}),
        ("estimation-exploration", "DoubleCartPole", {"half_length_2": 0.42}),
    ]:
        rate, share, _ = ours(algorithm, f"{env}-v0", **settings)
        print_row(f"`{algorithm}`", env, short(rate), "no peer", f"{share:.0%}")
