"""Whether the fast engine is the same world as Box2D, judged by whole episodes."""

import argparse
import multiprocessing

from common import TERRAINS, print_header, print_machine, print_row  # isort: skip
import numpy as np

import evergym

# Each policy's terrain, episodes, and median and share above 230 on Gymnasium 1.4's walker.
PUBLISHED = {
    "fragile": ("normal", 200, 315.0, 0.98),
    "steady": ("normal", 200, 333.5, 1.00),
    "hardcore": ("hardcore", 500, 300.6, 0.93),
    "hardcore_uneven": ("hardcore", 500, None, 0.47),
}


def score(env, policy, seeds):
    scores = evergym.Rollout(env, 1).run([evergym.Job(policy, env.task, seed) for seed in seeds])
    return scores.returns, scores.lengths


def episodes(env, policy, count):
    """Returns and lengths from seeds 0 to count - 1. Box2D holds the GIL, so use processes."""
    shares = [(env, policy, seeds) for seeds in np.array_split(range(count), 10)]
    with multiprocessing.get_context("spawn").Pool() as pool:
        return np.hstack(pool.starmap(score, shares, chunksize=1))


def published(path):
    print_header("policy", "engine", "episodes", "steps", "median", "mean", "share above 230")
    for name, (terrain, count, median, share) in PUBLISHED.items():
        print_row(f"`{name}`", "Gymnasium", count, "", median or "", "", f"{share:.2f}")
        for engine in "box2d", "fast":
            env = evergym.environment(TERRAINS[terrain][0], engine=engine)
            spaces = env.simulator()
            network = evergym.Network(spaces.observation_space, spaces.action_space, (40, 40))
            returns, lengths = episodes(env, evergym.Policy(network, np.load(path)[name]), count)
            figures = (
                f"{np.median(returns):.1f}",
                f"{returns.mean():.1f}",
                f"{(returns > 230).mean():.2f}",
            )
            print_row("", engine, count, f"{lengths.sum():,.0f}", *figures)


def replayed(folders):
    print_header(
        "run", "courses", "steps on Box2D", "fast", "Box2D", "difference, with its 95% interval"
    )
    for run in map(evergym.Run, folders):
        (fast, _), (box2d, lengths) = (
            episodes(run.environment(engine=engine, layout_seed=None), run.policy(), 1000)
            for engine in ("fast", "box2d")
        )
        shares = (box2d - fast) / abs(fast.mean())
        difference = f"{shares.mean():+.2%} ± {1.96 * shares.std(ddof=1) / len(shares) ** 0.5:.2%}"
        print_row(
            run.path.name,
            "1,000",
            f"{lengths.sum():,.0f}",
            f"{fast.mean():.1f}",
            f"{box2d.mean():.1f}",
            difference,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", metavar="NPZ", help="weights of the four published policies")
    parser.add_argument("--runs", nargs="+", metavar="DIR", help="runs trained on the fast engine")
    arguments = parser.parse_args()
    print_machine()
    if arguments.published:
        published(arguments.published)
    if arguments.runs:
        replayed(arguments.runs)
