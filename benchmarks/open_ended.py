"""Takes POET runs further, and checks them: on Box2D, and against ES on the first task alone."""

import argparse

from common import print_header, print_row  # isort: skip

import evergym

PUSHES, STRETCH = 200, 25_000_000


def challenge(runs):
    """Resumes each, on one thread, until the test after a stretch finds a challenging one solved."""
    for run in runs:
        while not any(own["solved"] and own["level"] for own in run.summary["courses"].values()):
            steps = (run.summary["steps"] // STRETCH + 1) * STRETCH
            run = evergym.resume(run, steps=steps, threads=1, report=False)
        print_row(run.path.name, f"{run.summary['steps']:,}", f"{run.summary['seconds']:.0f} s")


def box2d(runs):
    """The hardest solved course of each run, and every challenging one."""
    print_header("run", "course", "solved at", "contains", "fast", "Box2D")
    for run in runs:
        for place, name in enumerate(run.summary["ranking"]):
            course = run.summary["courses"][name]
            if course["solved"] and (course["level"] or not place):
                numbers = course["contains"].items()
                contains = [f"{k} {v:.2f}" for k, v in numbers if v and not k.endswith("low")]
                rates = [
                    evergym.evaluate(run, PUSHES, policy=name, engine=engine)["success_rate"]
                    for engine in ("fast", "box2d")
                ]
                when = f"{(course['solved_at'] or run.summary['steps']) / 1e6:.0f}M"
                print_row(run.path.name, name, when, ", ".join(contains), *rates)


def against(runs):
    """The first run is POET's. Each other plays its solved courses."""
    poet, *others = runs
    print_header("run", "seconds", "steps", "of POET's solved courses, it solves")
    for run in others:
        tests = evergym.evaluate(run, 50, suite=poet)["tests"].values()
        solved = f"{sum(own['success_rate'] >= 0.5 for own in tests)} of {len(tests)}"
        print_row(run.path.name, round(run.summary["seconds"]), f"{run.summary['steps']:,}", solved)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "check", choices=(checks := {own.__name__: own for own in (challenge, box2d, against)})
    )
    parser.add_argument("runs", nargs="+", type=evergym.Run)
    given = parser.parse_args()
    checks[given.check](given.runs)
