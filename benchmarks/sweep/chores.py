"""What users wait for besides steps: checkpoints, reports, films and start-up."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_header, print_row
from timing import stopwatch, timed

import evergym
from evergym.envs.creatures.simulator import MujocoSimulator
from evergym.evaluation.evaluate import EpisodeSeeds
from evergym.evaluation.watch import file_stride, frames
from evergym.rendering import film
from evergym.rollout.rollout import Rollout
from evergym.runs.bundled import open_run
from evergym.runs.loop import CHECKPOINT_SECONDS, Checkpointer
from evergym.runs.trainer import Trainer

QUIET = {"progress": False, "report": False, "seed": 77}
_EPISODES = (Rollout, "_run_loop"), (MujocoSimulator, "advance"), (film, "_write_mp4")


def chores():
    print_header("what", "seconds", "beside")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for algorithm, env, steps in [
            ("poet", "BipedalWalker-v0", 5e6),
            ("ppo", "Minecraft2D-v0", 2e5),
            ("ppo", "HexapodNonstationary-v0", 3e4),
        ]:
            run = evergym.train(algorithm, env, folder / env, steps=steps, **QUIET)
            recorder = Checkpointer(
                Trainer(run.config, None, run.folder.read_checkpoint()), run.folder
            )
            seconds = statistics.median(timed(recorder.save)() for _ in range(5))
            share = f"{seconds / CHECKPOINT_SECONDS:.2%} of the time between two"
            print_row(f"checkpoint, `{algorithm}` on {env}", f"{seconds:.3f}", share)
            with stopwatch(*_EPISODES) as spent:
                seconds = timed(lambda run=run: evergym.report(run))()
            share = f"{spent[0] / seconds:.0%} of it is episodes and films"
            print_row(f"report, `{algorithm}` on {env}", f"{seconds:.1f}", share)
        for env in "BipedalWalkerHardcore-v0", "Minecraft2D-v0", "Hexapod-v0":
            simulator = (bundled := open_run(env)).preview().simulator()
            seeds = EpisodeSeeds(episodes=1, seed=0).seeds()
            pictures = list(frames(simulator, bundled.policy(), seeds, file_stride(simulator)))
            for path in folder / "a.mp4", folder / "a.gif":
                bare = timed(lambda p=path, shown=pictures: film.write_film(p, shown, 25))()
                seconds = timed(lambda p=path, env=env: evergym.watch(env, p))()
                what = f"{len(pictures)} frames of {env}, as {path.suffix}"
                print_row(what, f"{seconds:.2f}", f"{bare / seconds:.0%} of it is the encoder's")


_START = "import os, gymnasium as gym, evergym; ID = 'evergym/BipedalWalker-v0'; "
_STEP = "env.reset(); env.step(env.action_space.sample()); os._exit(0)"
_TRAIN = "population=2, max_episode_steps=1, callbacks=[lambda _: os._exit(0)]"
COMMANDS = {
    "`import gymnasium`": ["-c", "import gymnasium"],
    "`import evergym`": ["-c", "import evergym"],
    "`evergym --help`": ["-m", "evergym", "--help"],
    "`evergym list`": ["-m", "evergym", "list"],
    "the first step of `gymnasium.make`": ["-c", f"{_START}env = gym.make(ID); {_STEP}"],
    "the first iteration of `train`": ["-c", f"{_START}evergym.train('poet', ID, {_TRAIN})"],
}


def startup():
    print_header("a new process, in seconds", "first use", "later, median of 7")
    for name, words in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            environment, times = {**os.environ, "NUMBA_CACHE_DIR": folder}, [time.perf_counter()]
            for _ in range(8):
                where = {"cwd": folder, "env": environment, "capture_output": True}
                subprocess.run([sys.executable, *words], check=True, **where)
                times.append(time.perf_counter())
        first, *later = np.diff(times)
        print_row(name, f"{first:.2f}", f"{statistics.median(later):.2f}")
