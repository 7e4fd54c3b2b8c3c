"""How many evaluations, attempts and real episodes the pole balancers need.

    python benchmarks/cartpole_learning.py [cma-es] [dynamic-programming] [estimation-exploration]

Every run is `evergym.train` with the id's preset. A run that reaches its limit unsolved counts as
the limit in a mean, and as infinite in a median. No preset was tuned on seeds under 1,000.
"""

import argparse
import tempfile

from common import print_header, print_machine, print_row  # isort: skip
import numpy as np

import evergym

DOUBLE, SINGLE, EE = "DoubleCartPole-v0", "SingleCartPole-v0", "estimation-exploration"
COUNTS = {"dynamic-programming": "attempts", EE: "real_episodes"}


def train(algorithm, env, seed, limit, **settings):
    """The run's summary, with its policy, task and metrics."""
    count = COUNTS.get(algorithm, "evaluations")
    with tempfile.TemporaryDirectory() as folder:
        run = evergym.train(
            algorithm,
            env,
            folder,
            seed=seed,
            minutes=60,
            callbacks=[lambda row: row[count] < limit],
            progress=False,
            report=False,
            **settings,
        )
        extras = {"policy": run.policy(), "task": run.config.task, "metrics": run.metrics}
        return run.summary | extras | {"count": run.summary[count]}


def measure(algorithm, env, seeds, limit, **settings):
    runs = [train(algorithm, env, seed, limit, **settings) for seed in range(seeds)]
    counts, solved = (np.array([run[key] for run in runs]) for key in ("count", "solved"))
    median = np.median(np.where(solved, counts, np.inf))
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    print_row(
        f"`{algorithm} {env} {flags}`".replace(" `", "`"),
        f"{solved.sum()} of {seeds}",
        f"{counts.mean():,.1f} ± {counts.std(ddof=1) / seeds**0.5:.1f}" if solved.any() else "",
        f"{median:,g}" if median < np.inf else f"over {limit:,}",
        f"{counts.max():,}",
    )
    return runs


def header():
    print()
    print_header("`evergym train`", "solved", "mean", "median", "most")


def direct_search():
    header()
    measure("cma-es", DOUBLE, 100, 20_000)
    runs = measure("cma-es", DOUBLE, 100, 50_000, velocities=False)
    measure("cma-es", DOUBLE, 20, 50_000, velocities=False, hidden=3, sigma=0.3)
    measure("self-adaptive-es", DOUBLE, 20, 20_000)
    measure("self-adaptive-es", DOUBLE, 20, 50_000, velocities=False)
    starts = [run["suites"]["generalisation"] for run in runs if run["solved"]]
    print(
        f"\nWithout velocities, champions last from {np.mean(starts):.0f} of 625 starts on average."
    )


def dynamic_programming():
    header()
    measure("dynamic-programming", SINGLE, 20, 100)
    rows = {
        "one pole, plain counts": measure("dynamic-programming", SINGLE, 20, 100, prior=0),
        "two poles": measure("dynamic-programming", DOUBLE, 20, 30),
    }
    for name, runs in rows.items():
        longest = [max(row["return"] for row in run["metrics"]) for run in runs]
        cells = runs[0]["cells"]
        print(
            f"{name}, {cells:,} cells: best attempt {np.median(longest):,g}, most {max(longest):,g}"
        )


def estimation_exploration():
    header()
    hidden = {}
    for hide in 0.3, 0.6:
        for simulator in "equations", "learned":
            for tests in "best", "disagreement":
                runs = measure(EE, DOUBLE, 20, 30, hide=hide, simulator=simulator, tests=tests)
        hidden[hide] = [evergym.DoublePoleTask(**run["task"]) for run in runs]
    for noise in 0.001, 0.01:
        for simulator in "equations", "learned":
            measure(EE, DOUBLE, 20, 30, hide=0.3, simulator=simulator, sensor_noise=noise)

    print()
    print_header("evolved on the nominal constants by", *(f"`--hide {hide}`" for hide in hidden))
    rollout = evergym.Rollout(evergym.environment(DOUBLE))
    # With the constants pinned, estimation-exploration's first controller is one of these.
    for name, algorithm, limit, settings in [
        ("`cma-es`", "cma-es", 20_000, {}),
        ("estimation-exploration's own search", EE, 10, {"reach": 1.000001}),
    ]:
        policies = [train(algorithm, DOUBLE, s, limit, **settings)["policy"] for s in range(20)]
        trials = [
            list(map(evergym.Job, policies, tasks, range(20), strict=True))
            for tasks in hidden.values()
        ]
        print_row(name, *(f"{rollout.run(jobs).successes.sum()} of 20" for jobs in trials))


if __name__ == "__main__":
    parts = {
        "cma-es": direct_search,
        "dynamic-programming": dynamic_programming,
        EE: estimation_exploration,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    print_machine()
    for part in parser.parse_args().parts:
        parts[part]()
