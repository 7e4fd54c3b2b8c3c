"""The landscape's time, self-adaptation's error, the Reber graph's states, and the time to walk.

python benchmarks/toolbox.py [landscape] [peaks] [reber] [walk]
"""

import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_header, print_row, run_parts  # isort: skip
import numpy as np

import evergym

SEEDS = range(20)
WORLDS = {
    "10 peaks": {},
    "10 peaks of one height": {"height_severity": 0},
    "1 peak": {"peaks": 1},
    "1 peak in 5 dimensions": {"peaks": 1, "dimensions": 5},
}
NICHES = {
    "6 niches": {},
    "15 parents, 2 to a niche": {"parents": 15, "niche_size": 2, "niche_radius": 10},
    "no niches": {"parents": 15, "niche_radius": 0},
}
FIXED_SIZES = 0.4, 0.6, 0.8, 1, 1.4, 2, 4


def landscape():
    print_header("controller", "weights", "pixels that last", "steps", "whole command")
    for settings in {}, {"hidden": 3, "sigma": 0.3}:
        with tempfile.TemporaryDirectory() as folder:
            quiet = {"progress": False, "report": False}
            run = evergym.train(
                "cma-es", "DoubleCartPole-v0", folder, velocities=False, **quiet, **settings
            )
            # The widest span at which a tenth of the pixels last.
            for span in 20 * 0.95 ** np.arange(200):
                steps = evergym.landscape(
                    run, weights=(1, 2), span=span, size=100, reward="survival", progress=False
                ).fitness
                if (steps == 1000).mean() >= 0.11:
                    break
            flags = f"--weights 1 2 --span {span} --size 800 --reward survival".split()
            start = time.perf_counter()
            command = [sys.executable, "-m", "evergym", "landscape", folder, *flags]
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            steps = evergym.landscape(
                run, weights=(1, 2), span=span, size=800, reward="survival", progress=False
            ).fitness.astype(int)
            print_row(
                f"{run.config.settings['hidden'][0]} recurrent",
                len(run.policy().weights),
                f"{(steps == 1000).mean():.1%}",
                f"{np.minimum(steps + 1, 1000).sum():,}",
                f"{seconds:.1f} s",
            )


def offline_errors(**settings):
    return np.array([evergym.track_peaks(seed=seed, **settings).offline_error for seed in SEEDS])


def peaks():
    """The fixed strategy gets its best size and niches on these very seeds."""
    print_header(
        "world", "best fixed size", "its error", "order 1", "order 2", "order 3", "1 / fixed"
    )

    def shown(errors):
        return f"{errors.mean():.2f} ± {errors.std(ddof=1) / len(errors) ** 0.5:.2f}"

    for name, world in WORLDS.items():
        niches = NICHES if world.get("peaks") != 1 else {"no niches": NICHES["no niches"]}
        fixed = {
            f"{size}, {label}": offline_errors(order=0, sigma=size, **world, **settings)
            for size in FIXED_SIZES
            for label, settings in niches.items()
        }
        best, niche = min(fixed, key=lambda key: fixed[key].mean()), next(iter(niches.values()))
        adaptive = [offline_errors(order=order, **world, **niche) for order in (1, 2, 3)]
        ratio = adaptive[0].mean() / fixed[best].mean()
        print_row(name, best, shown(fixed[best]), *map(shown, adaptive), f"{ratio:.2f}")


def reber():
    import torch

    torch.set_num_threads(1)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "reber.py"))
    counts = [example["learn_graph"](seed).minimised().num_states for seed in SEEDS]
    print(f"states after minimising, seeds 0 to {SEEDS[-1]}: {counts}")


def walk():
    """`es` on flat ground. The margin lets the final test, on other episodes, clear 230 too."""
    print_header("seed", "steps", "seconds", "mean of 100 fresh episodes")
    goal = {"eval_every": 5, "callbacks": [lambda row: row.get("eval_return", 0) < 240]}
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            settings = {"seed": seed, "roughness": 0, "progress": False, "report": False, **goal}
            summary = evergym.train("es", "BipedalWalker-v0", folder, **settings).summary
        print_row(
            seed, f"{summary['steps']:,}", f"{summary['seconds']:.0f}", f"{summary['score']:.1f}"
        )


if __name__ == "__main__":
    run_parts(__doc__, landscape, peaks, reber, walk)
