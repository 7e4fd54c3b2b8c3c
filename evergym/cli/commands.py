"""What each command does: it calls a public function of evergym, and prints the result."""

from typing import Any

import evergym
from evergym.cli import results
from evergym.storage.json_files import to_json


def demo(**arguments: Any) -> None:
    """Train POET on the walker, and print the result."""
    results.print_run(evergym.demo(**arguments))


def catalogue() -> None:
    """Print each installed plugin, with its package and its description."""
    for group, listings in evergym.catalogue().items():
        print(f"{group}:")
        for name, package, description in listings:
            print(f"  {name:<34} {package:<10} {description}")
        print("" if listings else "  none installed\n")


def train(
    algorithm: str,
    env: str,
    out: str | None = None,
    seeds: list[int] | None = None,
    **settings: Any,
) -> None:
    """Train one run, or one for each seed, and print the result."""
    if seeds is None:
        results.print_run(evergym.train(algorithm, env, out, **settings))
    else:
        runs = evergym.train_seeds(algorithm, env, out, seeds, **settings)
        results.print_seeds(runs, compared=settings.get("report", True))


def resume(**arguments: Any) -> None:
    """Go on with a run, or with a folder of seeds, and print the result."""
    resumed = evergym.resume(**arguments)
    if isinstance(resumed, list):
        results.print_seeds(resumed, compared=arguments.get("report", True))
    else:
        results.print_run(resumed)


def evaluate(as_json: bool = False, **arguments: Any) -> None:
    """Evaluate a policy or its strategies, and print a table or JSON."""
    result = evergym.evaluate(**arguments)
    if as_json:
        print(to_json(result))
    elif "strategies" in result:
        results.print_adaptation(result)
    else:
        results.print_evaluation(result)


def watch(out: str | None = None, **arguments: Any) -> None:
    """Show a policy in a window, or write a film and print its path."""
    evergym.watch(out=out, **arguments)
    if out is not None:
        print(out)


def landscape(out: str | bool = True, **arguments: Any) -> None:
    """Draw a policy's landscape, and print the picture's path."""
    print(evergym.landscape(out=out, **arguments).path)


def state_graph(out: str | bool = True, **arguments: Any) -> None:
    """Draw a policy's state graph, and print its size and the picture's path."""
    graph = evergym.state_graph(out=out, **arguments)
    print(f"{graph.num_states} states, {len(graph.moves)} kinds of move")
    print(graph.path)


def track(out: str | None = None, **settings: Any) -> None:
    """Follow moving peaks, and print the offline error."""
    result = evergym.track_peaks(out, **settings)
    print(f"offline error {result.offline_error:.3g}")
    if out is not None:
        print(out)


def play(**arguments: Any) -> None:
    """Let the user play an environment with the keyboard."""
    evergym.play(**arguments)


def check(name: str, **arguments: Any) -> None:
    """Print a line for each conformance check, and raise an error if any failed."""
    failures = 0
    for finding in evergym.check(name, **arguments):
        detail = f": {finding.detail}" if finding.detail else ""
        print(f"{finding.verdict:<8}{finding.check}{detail}", flush=True)
        if finding.verdict == "FAILED":
            failures += 1
    if failures:
        raise evergym.EvergymError(f"{name} failed {failures} of its checks")


def thinning(**arguments: Any) -> None:
    """Run the reward-thinning experiment, and print the plot's path."""
    print(evergym.thinning(**arguments))


def controls(**arguments: Any) -> None:
    """Run POET's controls for one course, and print the plot's path."""
    print(evergym.controls(**arguments))


def export_suite(**arguments: Any) -> None:
    """Save a run's courses as a suite of tests, and print the file's path."""
    print(evergym.export_suite(**arguments))


def tournament(
    agents: list[str], out: str = "tournament.html", as_json: bool = False, **arguments: Any
) -> None:
    """Play a tournament, write its page, and print the ratings or JSON."""
    result = evergym.tournament(*agents, out=out, **arguments)
    if as_json:
        print(to_json(result))
    else:
        results.print_tournament(result)


def report(runs: list[str], out: str | None = None) -> None:
    """Write the report of one or more runs, and print its path."""
    print(evergym.report(*runs, out=out))
