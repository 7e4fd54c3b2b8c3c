"""`es` end to end beside a plain Gymnasium + NumPy loop, and its time to learn flat ground."""

import multiprocessing
import tempfile
import time

from common import SIZES, TERRAINS, numpy_network, print_header, print_machine, print_row  # isort: skip
import gymnasium as gym
import numpy as np

import evergym

OUR_ID, PEER_ID = TERRAINS["normal"]
WORKERS, POPULATION, SIGMA, RATE = 2, 64, 0.1, 0.03
SIZE = sum((inputs + 1) * outputs for inputs, outputs in SIZES)


def start_worker():
    global env
    env = gym.make(PEER_ID)


def episode(weights, seed):
    act, seen, total, steps, ended = numpy_network(weights), env.reset(seed=seed)[0], 0, 0, False
    while not ended:
        seen, reward, *ends, _ = env.step(act(seen))
        total, steps, ended = total + reward, steps + 1, any(ends)
    return total, steps


def plain_es(seconds):
    rng, steps = np.random.default_rng(0), 0
    weights = 0.1 * rng.standard_normal(SIZE, np.float32)
    with multiprocessing.get_context("spawn").Pool(WORKERS, start_worker) as pool:
        pool.starmap(episode, [(weights, 0)] * WORKERS)
        start = time.perf_counter()
        while time.perf_counter() - start < seconds:
            half = rng.standard_normal((POPULATION // 2, SIZE), np.float32)
            noise, seeds = (
                np.vstack([half, -half]),
                rng.integers(2**31, size=len(half)).tolist() * 2,
            )
            jobs = zip(weights + SIGMA * noise, seeds, strict=True)
            returns, lengths = np.transpose(pool.starmap(episode, jobs, chunksize=1))
            ranks = returns.argsort().argsort() / (POPULATION - 1) - 0.5
            weights += RATE * ranks @ noise / (len(half) * SIGMA)
            steps += int(lengths.sum())
        return steps, time.perf_counter() - start


def our_es(**settings):
    with tempfile.TemporaryDirectory() as folder:
        run = evergym.train(
            "es", OUR_ID, folder, threads=WORKERS, progress=False, report=False, **settings
        )
        return run.summary


def main():
    print_machine()
    print_header("loop", "steps", "seconds", "steps/s", "ratio")
    steps, seconds = plain_es(30)
    print_row(
        "Gymnasium + NumPy, two processes",
        f"{steps:,}",
        f"{seconds:.0f}",
        f"{steps / seconds:,.0f}",
        "1x",
    )
    for label, settings in {"`es`": {}, "`es --preset paper`": {"preset": "paper"}}.items():
        ours = our_es(minutes=0.5, hidden=(40, 40), **settings)
        speed = ours["steps"] / ours["seconds"]
        print_row(
            label,
            f"{ours['steps']:,}",
            f"{ours['seconds']:.0f}",
            f"{speed:,.0f}",
            f"{speed / steps * seconds:.1f}x",
        )

    print()
    print_header("seed", "steps", "seconds", "mean of 100 fresh episodes")
    for seed in range(3):
        # The margin lets the final test, on other episodes, clear 230 too.
        goal = [lambda row: row.get("eval_return", 0) < 240]
        ours = our_es(seed=seed, minutes=3, roughness=0, eval_every=5, callbacks=goal)
        print_row(seed, f"{ours['steps']:,}", f"{ours['seconds']:.0f}", f"{ours['score']:.1f}")


if __name__ == "__main__":
    main()
