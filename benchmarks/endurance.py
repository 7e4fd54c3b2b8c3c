"""Abuse that takes too long for the tests: wild actions on the hardest tasks, and kills."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_header, print_row, run_parts  # isort: skip
import gymnasium as gym
import numpy as np
import psutil

import evergym
from evergym.conformance.algorithms import outcome

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from tiny_runs import ALGORITHMS, train

LANES, KILLS = 128, 4
_WALL = {"stair_height": 5, "stair_steps": 9}
_TWIGS = {"cart_mass": 0.05, "mass_1": 100, "half_length_1": 0.01, "hinge_friction": 0}
_NOISE = {"start_noise": 1, "sensor_noise": 1}
_DEAD = dict.fromkeys(evergym.HexapodTask.mutable[::2], 0)
HARDEST = [
    (
        "BipedalWalker-v0",
        10e6,
        {},
        [
            {"roughness": 10, "gap": [0, 10], "stump": [0, 5], **_WALL},
            {"roughness": 10, "gap": [0, 0.1], "stump": [0, 0.1]},
            {"profile": [200, -200] * 90},
            {"profile": [-200] * 180},
        ],
    ),
    ("SingleCartPole-v0", 10e6, {}, [_TWIGS | _NOISE, {"start": [0, 100, 0, 100]}]),
    (
        "DoubleCartPole-v0",
        10e6,
        {},
        [
            _TWIGS | _NOISE | {"mass_2": 100, "half_length_2": 5},
            {"start": [0, 100, 0, -100, 0, 100]},
        ],
    ),
    ("Minecraft2D-v0", 10e6, {}, [{"size": 128, "lava": 2, "water": 2}, {"size": 16}]),
    ("Hexapod-v0", 1e6, {}, [{}, _DEAD]),
    (
        "RoboSumo-v0",
        1e6,
        {"creatures": ("bug", "spider")},
        [{"mass_0": 0.5, "mass_1": 100, "opponent": "random"}, {"mass_0": 100, "mass_1": 0.5}],
    ),
]


def wild(space, rng, last):
    """By thirds of the lanes: random, far past the bounds, and held at full strength."""
    actions = space.sample()
    if isinstance(space, gym.spaces.Box):
        actions[1::3] *= 1e30
        actions[2::3] = np.sign(actions[2::3])
    if last is not None and rng.random() < 0.95:
        actions[2::3] = last[2::3]
    return actions


def actions():
    print_header("id", "steps", "episodes", "diverged", "slowest step, ms", "growth, MB")
    for name, steps, options, tasks in HARDEST:
        envs, rng = gym.make_vec(f"evergym/{name}", LANES, **options), np.random.default_rng(0)
        envs.set_tasks(tasks * (LANES // len(tasks)))
        envs.reset(seed=0), envs.action_space.seed(0)
        action, episodes, diverged, slowest, rounds = None, 0, 0, 0, int(-(-steps // LANES))
        for step in range(rounds):
            action, start = wild(envs.action_space, rng, action), time.perf_counter()
            seen, rewards, terminated, truncated, infos = envs.step(action)
            slowest = max(slowest, (time.perf_counter() - start) * (step > 0))
            assert seen in envs.observation_space, (name, step)
            assert np.isfinite(rewards).all(), (name, step)
            episodes += (terminated | truncated).sum()
            diverged += sum("diverged" in reason for reason in infos.get("reason", ()))
            if step == rounds // 10:
                early = psutil.Process().memory_info().rss
        growth = (psutil.Process().memory_info().rss - early) / 1e6
        counts = (f"{count:,}" for count in (rounds * LANES, episodes, diverged))
        print_row(name, *counts, f"{1000 * slowest:.0f}", f"{growth:.1f}")


# It saves after every iteration, so that many kills land inside a write.
_VICTIM = """
import sys, evergym, evergym.runs.loop
evergym.runs.loop.CHECKPOINT_SECONDS = 0
evergym.resume(sys.argv[1], threads=1, progress=False, callbacks=[lambda _: print(flush=True)])
"""


def kills():
    print_header("algorithm", "kills", "inside a write", "iterations", "equals an unbroken run")
    rng = np.random.default_rng(0)
    for algorithm in ALGORITHMS:
        with tempfile.TemporaryDirectory() as folder:
            first = {"threads": 1, "progress": False, "callbacks": [lambda _: False]}
            run, writes = train(algorithm, Path(folder, "hit"), **first), 0
            for kill in range(KILLS):
                command = [sys.executable, "-c", _VICTIM, run.path]
                with subprocess.Popen(command, stdout=subprocess.PIPE) as victim:
                    assert victim.stdout.readline()
                    time.sleep(rng.uniform(0, 0.004 if kill % 2 else 0.1))
                    victim.send_signal(signal.SIGKILL)
                writes += any(run.path.rglob(".*.partial.*")) or not run.folder.checkpoint.exists()
            resumed = evergym.resume(run, report=False, **first)
            last = resumed.summary["iterations"]
            until = {"callbacks": [lambda row, last=last: row["iteration"] < last]}
            whole = train(algorithm, Path(folder, "whole"), **first | until)
            print_row(algorithm, KILLS, writes, last, outcome(resumed) == outcome(whole))


if __name__ == "__main__":
    run_parts(__doc__, actions, kills)
