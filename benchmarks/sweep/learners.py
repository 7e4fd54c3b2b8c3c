"""Each algorithm end to end, on a task, a seed and a network that no preset was tuned on."""

import contextlib
import tempfile
import time

import peers
import torch
from common import print_header, print_row
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from timing import beside

import evergym
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.algorithms.ppo.model import arguments
from evergym.core.rollout import Rollout
from evergym.envs.creatures.simulator import MujocoSimulator

SECONDS, WALKER = 5, "BipedalWalker-v0"
HILLS = {"roughness": 1.7, "hidden": [56, 24]}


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
    model, rates = kind(policy, VecNormalize(Pooled(config.num_envs)), **arguments(config)), []
    for threads in 1, 2:
        torch.set_num_threads(threads)
        start, before = time.perf_counter(), model.num_timesteps
        while time.perf_counter() - start < SECONDS / 2:
            model.learn(1, reset_num_timesteps=False)
        rates.append((model.num_timesteps - before) / (time.perf_counter() - start))
    return max(rates)


@contextlib.contextmanager
def stopwatch(owner, name):
    """Gives a list whose one entry is the seconds spent so far in that method."""
    spent, method = [0.0], getattr(owner, name)

    def watched(*given, **named):
        start = time.perf_counter()
        try:
            return method(*given, **named)
        finally:
            spent[0] += time.perf_counter() - start

    setattr(owner, name, watched)
    try:
        yield spent
    finally:
        setattr(owner, name, method)


def ours(algorithm, env, inner=(Rollout, "_play"), seconds=SECONDS, **settings):
    """Steps a second after the first iteration, the share of that time in `inner`, and settings."""
    marks = []
    with tempfile.TemporaryDirectory() as folder, stopwatch(*inner) as spent:

        def mark(row):
            marks.append((row["steps"], row["seconds"], spent[0]))
            return row["seconds"] < marks[0][1] + seconds

        quiet = {"progress": False, "report": False, "callbacks": [mark], "eval_every": 0}
        run = evergym.train(algorithm, env, folder, seed=77, **quiet, **settings)
    steps, seconds, inside = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return steps / seconds, inside / seconds, run.config.settings


def learners():
    print_header("algorithm", "on", "steps a second", "beside")
    steps, seconds = peers.plain_es(2 * SECONDS)
    for algorithm, settings in {
        "es": {},
        "es --preset paper": {"preset": "paper"},
        "cma-es": {"hidden": [6]},
        "self-adaptive-es": {"hidden": [6]},
        **{key: {} for key in ["poet", "enhanced-poet", "direct-curriculum"]},
    }.items():
        rate, _, _ = ours(algorithm.split()[0], WALKER, seconds=2 * SECONDS, **HILLS | settings)
        print_row(f"`{algorithm}`", "walker", beside(rate, steps / seconds), "Gymnasium + NumPy")
    for algorithm in (
        *("ppo", "recurrent-ppo", "rnd", "byol-explore", "byol-hindsight"),
        *("domain-randomisation", "accel", "rl2", "meta-ppo"),
    ):
        rate, _, used = ours(algorithm, WALKER, **HILLS)
        config = LearnerConfig(**{k: v for k, v in used.items() if k in LearnerConfig.model_fields})
        print_row(f"`{algorithm}`", "walker", beside(rate, stock(config)), "stock PPO on EnvPool")
    for algorithm, env, inner, limit, settings in [
        ("self-play", "RoboSumo-v0", (MujocoSimulator, "advance"), "its simulator", HILLS),
        ("dynamic-programming", "DoubleCartPole-v0", (Rollout, "_play"), "its episodes", {}),
        ("estimation-exploration", "DoubleCartPole-v0", (Rollout, "_play"), "its episodes", {}),
    ]:
        own = {"hidden": [56, 24]} if settings else {"half_length_2": 0.42}
        rate, share, _ = ours(algorithm, env, inner, **own)
        print_row(
            f"`{algorithm}`", env.removesuffix("-v0"), beside(rate, rate / share, True), limit
        )
