"""The levels that agents reach in Minecraft2D, beside a random player and a constant bonus.

    python benchmarks/curiosity.py FOLDER [small] [tv] [long] [large] [rewarded] [car]

Runs are kept in FOLDER, and go on from there. Each trains on one thread, so two parts can share two
cores. A figure is that of the run's default policy, on fresh episodes.
"""

import argparse
from pathlib import Path

from common import print_header, print_machine, print_row  # isort: skip
import numpy as np

import evergym

LARGE, SMALL = "Minecraft2D-v0", "Minecraft2DSmall-v0"
AGENTS = "byol-hindsight", "byol-explore", "rnd", "constant"


def train(name, agent, env, steps, seed=0, **settings):
    folder = FOLDER / f"{name}-{agent}-{seed}"
    quiet = {"threads": 1, "progress": False, "report": False}
    if folder.exists():
        return evergym.resume(folder, **quiet)
    if agent == "constant":
        agent, settings = "ppo", settings | {"bonus": "constant"}
    return evergym.train(agent, env, folder, steps=steps, seed=seed, **quiet, **settings)


def random_levels(env, episodes):
    rollout = evergym.Rollout(evergym.environment(env), 1)
    network = evergym.Network(rollout.observation_space, rollout.action_space, ())
    policy, task = evergym.Policy(network, np.zeros(network.num_weights)), rollout.env.task
    return rollout.run([evergym.Job(policy, task, s, explore=1) for s in range(episodes)]).levels


def three_seeds(name, agents, **settings):
    print_header("agent", "mean level, seeds 0 to 2", "their mean")
    print_row("random", "", f"{random_levels(SMALL, 10_000).mean():.1f}")
    for agent in agents:
        runs = [train(name, agent, SMALL, 4e6, s, reward_every=0, **settings) for s in range(3)]
        levels = [evergym.evaluate(run, 2000, threads=1)["mean_level"] for run in runs]
        print_row(agent, ", ".join(f"{level:.1f}" for level in levels), f"{np.mean(levels):.1f}")


def small():
    three_seeds("small", AGENTS)


def tv():
    three_seeds("tv", [agent for agent in AGENTS if agent != "rnd"], wrap="remote-tv")


def long():
    rows = train("long", "byol-hindsight", SMALL, 24e6, 3, reward_every=0).metrics
    levels = [np.mean([row["mean_level"] for row in part]) for part in np.array_split(rows, 12)]
    print("mean level in each 2M steps:", ", ".join(f"{level:.1f}" for level in levels))


def large_row(agent, run):
    result, summary = evergym.evaluate(run, 5000, threads=1), run.summary
    lately = np.mean([row["mean_level"] for row in run.metrics[-60:]])
    print_row(
        agent,
        f"{result['mean_level']:.2f} ± {result['level_error']:.2f}",
        f"{result['success_rate']:.2%}",
        f"{summary['peak']['steps'] / 1e6:.0f}M",
        f"{lately:.1f}",
        f"{summary['successes'] / summary['episodes']:.2%}",
        f"{summary['seconds'] / 60:.1f}",
    )


def large_header():
    training = "peak at", "last 1M steps", "level 11 in training", "minutes"
    print_header("agent", "mean level", "level 11", *training)


def large():
    large_header()
    levels = random_levels(LARGE, 100_000)
    print_row("random", f"{levels.mean():.2f}", f"{(levels == 11).mean():.3%}", *[""] * 4)
    for agent in AGENTS:
        large_row(agent, train("large", agent, LARGE, 20e6, reward_every=0))


def rewarded():
    large_header()
    large_row("recurrent-ppo", train("rewarded", "recurrent-ppo", LARGE, 36e6))


def car():
    """MountainCar pays -1 a step, and an episode under 200 steps has reached the flag."""
    print_header("agent", "episodes that reach the flag, of 100, seeds 0 to 2")
    for agent in AGENTS:
        ignored = {"extrinsic_weight": 0}
        settings = {"bonus_settings": ignored} if agent == "constant" else ignored
        runs = [
            train("car", agent, "MountainCar-v0", 2e5, s, num_envs=16, **settings) for s in range(3)
        ]
        returns = [evergym.evaluate(run, policy="last", threads=1)["returns"] for run in runs]
        print_row(agent, ", ".join(str((np.array(scores) > -200).sum()) for scores in returns))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, tv, long, large, rewarded, car)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    FOLDER = arguments.folder
    print_machine()
    for part in arguments.parts:
        parts[part]()
        print()
