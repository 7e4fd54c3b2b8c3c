"""Ray against local threads, and the driver's work in one of the paper's iterations."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from common import TURNS, print_header, print_row, run_parts  # isort: skip
from ray import cloudpickle

import evergym
from evergym.rollout.workers import Workers, current_workers, using_workers
from evergym.runs.configure import configure
from evergym.runs.trainer import Trainer
from evergym.storage.arrays import pack

TESTS, WALKER = Path(__file__).parents[1] / "tests", "BipedalWalker-v0"
CORES, PAPER_STEPS, PAPER_ITERATIONS = 256, 500e9, 25_200


@contextmanager
def two_nodes():
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    pipe = subprocess.PIPE
    command = [sys.executable, TESTS / "two_nodes.py"]
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as nodes,
        evergym.cluster(nodes.stdout.readline().strip()),
    ):
        workers = current_workers()
        with using_workers(None):
            yield workers


def speed():
    """Both sides take turns at the same iterations, from a walker that has learned to walk."""
    print_header("run", "steps", "threads /s", "Ray /s", "share", "identical")
    with two_nodes() as workers:
        for algorithm, settings, skipped, each in [
            ("poet", {}, 60, 12),
            ("es", {"population": 512}, 12, 1),
        ]:
            config = configure(algorithm, WALKER, None, settings | {"eval_every": 0})
            first = Trainer(config, 2)
            for _ in range(skipped):
                first.iterate()
            sides = [Trainer(config, 2, {**first.state(), "logged": 0}) for _ in range(2)]
            seconds, before = [0.0, 0.0], 0
            for turn in range(TURNS + 1):
                for side, trainer in enumerate(sides):
                    start = time.perf_counter()
                    with using_workers(workers) if side else nullcontext():
                        for _ in range(each if turn else 1):
                            trainer.iterate()
                    seconds[side] += (time.perf_counter() - start) * bool(turn)
                before = before or trainer.steps
            steps, same = trainer.steps - before, len({pack(side.state()) for side in sides}) == 1
            rates = (f"{steps / elapsed:,.0f}" for elapsed in seconds)
            print_row(algorithm, f"{steps:,}", *rates, f"{seconds[0] / seconds[1]:.0%}", same)


class Pretending(Workers):
    """Cuts the work up as for many cores, and counts what that sends."""

    count = CORES

    def __init__(self, inner):
        self.inner, self.calls = inner, []

    def map(self, function, shared, parts):
        results = list(self.inner.map(function, shared, parts))
        self.calls.append((shared, parts, results))
        return iter(results)


def driver():
    """The paper's 20 pairs of 512. Episodes are short, since only the driver is timed."""
    lenient = {"parent_score": -200, "criterion": (-200, 300), "admissions": 19, "proposals": 0}
    settings = {"preset": "paper", "max_episode_steps": 5, "reproduce_every": 1, "mutations": 9}
    trainer = Trainer(configure("poet", WALKER, None, settings | lenient), 2)
    while len(trainer.algorithm.active) < 20:
        trainer.iterate()
    trainer.algorithm.config = trainer.algorithm.config.replace(reproduce_every=150)
    with two_nodes() as workers, using_workers(many := Pretending(workers)):
        trainer.iterate()
        many.calls, start = [], time.process_time()
        for _ in range(TURNS):
            trainer.iterate()
        serial = (time.process_time() - start) / TURNS
    sizes = [
        sum(len(cloudpickle.dumps(item)) for item in kind) / TURNS
        for kind in zip(*many.calls, strict=True)
    ]
    print("bytes an iteration: {:,.0f} to each node, {:,.0f} in parts, {:,.0f} back".format(*sizes))
    rollout = evergym.Rollout(evergym.environment(WALKER), 1)
    policy = evergym.load_policy(TESTS / "walking.safetensors")
    jobs = [
        evergym.Job(policy, rollout.env.task, n, 999 * n, 0.01) for n in range(20 * 512 // CORES)
    ]
    start = time.perf_counter()
    for _ in range(TURNS):
        rollout.run(jobs)
    rate = rollout.steps / (time.perf_counter() - start)
    # Transfers add as much work for the driver as they add episodes: 43% of the whole.
    hours = PAPER_STEPS / CORES / rate / 3600, PAPER_ITERATIONS * serial / 0.57 / 3600
    print(f"driver: {1000 * serial:.0f} ms of CPU; a core's part: {rate:,.0f} steps/s")
    print(f"estimate: {hours[0]:.1f} h of episodes and {hours[1]:.1f} h serial")


if __name__ == "__main__":
    run_parts(__doc__, speed, driver)
