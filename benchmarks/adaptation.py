"""Trains the strategies on the fading Hexapod, and tests them on the held-out pairs of legs.

Variants that share a warm-up go on from copies of it. Runs that are there already are resumed.
"""

import argparse
import json
import resource
import shutil
from pathlib import Path

from common import print_header, print_machine, print_row  # isort: skip
import numpy as np

import evergym
from evergym.evaluation.adaptation import half_width

FADING, STEPS, WARM_UP = "HexapodNonstationary-v0", 6_000_000, 5_000_000
NEVER = {"warm_up": 10**9}
LSTM = {"recurrent": True}

# For each: the algorithm, the settings of its warm-up, and those that it changes afterwards.
VARIANTS = {
    "meta": ("meta-ppo", {}, {}),
    "baseline": ("meta-ppo", {}, NEVER),
    "meta-lstm": ("meta-ppo", LSTM, {}),
    "baseline-lstm": ("meta-ppo", LSTM, NEVER),
    "meta-no-gains": ("meta-ppo", {}, {"gain_steps": 0, "unadapted": 0}),
    "rl2": ("rl2", {}, None),
    "ppo": ("ppo", {}, None),
}


def trained(name, seed, out, threads):
    algorithm, settings, changes = VARIANTS[name]
    path, quiet = out / f"{name}-{seed}", {"threads": threads, "report": False}
    first = path if changes is None else out / f"warm-up{'-lstm' * bool(settings)}-{seed}"
    if not first.exists():
        steps = STEPS if changes is None else WARM_UP
        evergym.train(algorithm, FADING, first, seed=seed, steps=steps, **settings, **quiet)
    if not path.exists():
        run = evergym.Run(shutil.copytree(evergym.resume(first, **quiet), path))
        config = run.config.replace(steps=STEPS, settings=run.config.settings | changes)
        run.folder.write_config(config.to_toml())
    return evergym.resume(path, **quiet)


def tested(run, threads):
    """Each strategy's returns. Tracking cannot learn without noise, and is left out there."""
    if not (path := run.path / "test.json").exists():
        results = evergym.evaluate(run, threads=threads)["strategies"]
        names = [name for name in results if name != "tracking"]
        plain = evergym.evaluate(run, threads=threads, strategies=names, deterministic=True)
        results |= {f"{name}, no noise": result for name, result in plain["strategies"].items()}
        path.write_text(json.dumps({name: result["returns"] for name, result in results.items()}))
    return {name: np.array(returns) for name, returns in json.loads(path.read_text()).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"))
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    print_machine()
    print_header("run", "seed", "minutes", "strategy", "episode 1", "6", "7", "6 and 7")
    for seed in given.seeds:
        for name in given.variants:
            run = trained(name, seed, given.out, given.threads)
            for strategy, returns in tested(run, given.threads).items():
                columns = np.dstack([returns[..., [0, 5, 6]], returns[..., 5:].mean(axis=2)])
                cells = map(
                    "{:.1f} ± {:.1f}".format,
                    columns.mean(axis=(0, 1)),
                    half_width(columns),
                    strict=True,
                )
                print_row(name, seed, f"{run.summary['seconds'] / 60:.1f}", strategy, *cells)
    print(f"\npeak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
