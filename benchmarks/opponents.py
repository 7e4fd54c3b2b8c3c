"""Measures RoboSumo's self-play runs, and with --bundle copies their policies into the package.

It reads runs/CREATURE and runs/CREATURE-lstm, which docs/robosumo.md gives the commands for.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

import evergym

CREATURES = "ant", "bug", "spider"
PACKAGE = Path(evergym.__file__).with_name("envs") / "sumo" / "policies"
BOUTS, VERSIONS = 200, 16


def versions(run):
    return [run.folder.policy(name) for name in run.policy_names if name.startswith("version")]


def bundle(creature, run, is_lstm):
    (folder := PACKAGE / creature).mkdir(parents=True, exist_ok=True)
    name, kept = "lstm" if is_lstm else "default", versions(run)
    shutil.copyfile(run.folder.policy("default"), folder / f"{name}.safetensors")
    for number, place in enumerate(() if is_lstm else np.linspace(0, len(kept) - 1, VERSIONS)):
        shutil.copyfile(kept[round(place)], folder / f"version-{number:02}.safetensors")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="*", default=[f"runs/{c}{k}" for c in CREATURES for k in ("", "-lstm")]
    )
    parser.add_argument("--bundle", action="store_true")
    arguments = parser.parse_args()
    for run in map(evergym.Run, arguments.runs):
        if arguments.bundle:
            bundle(run.config.options["creatures"][0], run, run.config.settings["recurrent"])
            continue
        quarter = versions(run)[len(versions(run)) // 4]
        rates = [
            evergym.evaluate(run, BOUTS, opponent=opponent)["success_rate"]
            for opponent in ("still", "random", str(quarter))
        ]
        cost = f"{run.summary['steps'] / 1e6:.1f}M | {run.summary['seconds'] / 60:.0f}"
        print(f"| {run.path.name} | {cost} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")


if __name__ == "__main__":
    main()
