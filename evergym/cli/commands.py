"""Each command calls evergym, and prints the result. Its docstring is its line of help."""

import json
from typing import Any

import numpy as np

import evergym
from evergym.cli import flags


def _announce(run: evergym.Run) -> None:
    from evergym.runs.progress import format_score

    summary = run.summary
    line = f"{summary['steps']:,} steps in {summary['seconds']:.1f} s"
    line += f"; score {format_score(summary['score'])}"
    if "mean_level" in summary:
        line += f"; mean level {summary['mean_level']:.1f}"
    if "outcome" in summary:
        line += f"; {summary['outcome']}"
    if "courses" in summary:
        line += f" on {summary['policy']}"
        line += f"; {summary['solved']} of {len(summary['courses'])} courses solved"
    print(f"{line}\nrun:    {run.path}")
    if run.folder.report.exists():
        print(f"report: {run.folder.report}")


def demo(**arguments: Any) -> None:
    """run POET on the walker for about ten minutes, and write a report"""
    _announce(evergym.demo(**arguments))


def catalogue() -> None:
    """list environments, algorithms, wrappers, bonuses and optimisers"""
    for group, listings in evergym.catalogue().items():
        print(f"{group}:")
        for name, package, description in listings:
            print(f"  {name:<34} {package:<10} {description}")
        print("" if listings else "  none installed\n")


def train(
    algorithm: str, env: str, out: str | None = None, seeds: str | None = None, **settings: Any
) -> None:
    """train an algorithm on an environment"""
    if seeds is None:
        _announce(evergym.train(algorithm, env, out, **settings))
        return
    runs = evergym.train_seeds(algorithm, env, out, flags.seed_list(seeds), **settings)
    for run in runs:
        _announce(run)
    if settings.get("report", True):
        print(f"comparison: {runs[0].path.with_name('comparison.html')}")


def resume(**arguments: Any) -> None:
    """go on with a run from its last checkpoint"""
    _announce(evergym.resume(**arguments))


def _cells(estimate: dict[str, Any], scale: float = 1) -> list[str]:
    from evergym.runs.progress import format_score

    cells = [format_score(mean) for mean in scale * np.atleast_1d(estimate["mean"])]
    if estimate["interval"] is None:
        return cells
    widths = scale * np.atleast_1d(estimate["interval"])
    return [f"{cell} ± {format_score(own, 2)}" for cell, own in zip(cells, widths, strict=True)]


def _print_adaptation(result: dict[str, Any]) -> None:
    print(f"{result['env']}: {result['repeats']} passes of {', '.join(result['sequences'])}")
    has_rounds, columns = result["round"] > 1, []
    for name, own in result["strategies"].items():
        if has_rounds:
            cells = [*_cells(own["success_rate"], 100), *_cells(own["last_quarter"], 100)]
        else:
            cells = _cells(own)
        columns.append([name, *cells])
    labels = ["rounds", *result["stages"], "last quarter"] if has_rounds else ["episode"]
    for number, row in enumerate(zip(*columns, strict=True)):
        label = labels[number] if number < len(labels) else number
        print(f"{label:>12}" + "".join(f"{cell:>18}" for cell in row))
    measure = "percentage of episodes won" if has_rounds else "mean return"
    print(measure + ", with its 95% interval" * (result["repeats"] > 1))


def evaluate(as_json: bool = False, **arguments: Any) -> None:
    """score a run's policy on fresh episodes or, under a drift, its ways of adapting"""
    from evergym.runs.progress import format_score

    result = evergym.evaluate(**arguments)
    if as_json:
        print(json.dumps(result))
        return
    if "strategies" in result:
        _print_adaptation(result)
        return
    error = (
        ""
        if result["standard_error"] is None
        else f" ± {format_score(result['standard_error'])} (standard error)"
    )
    print(f"{result['policy']} on {result['env']} {json.dumps(result['task'] | result['options'])}")
    for name, own in result.get("tests", {}).items():
        score = " ± ".join(
            format_score(own[k]) for k in ("mean", "standard_error") if own[k] is not None
        )
        print(f"{name:<14} {score:>16} {own['success_rate']:5.0%} succeeded")
    if "passed" not in result:
        mean, median = format_score(result["mean"]), format_score(result["median"])
        print(f"mean return {mean}{error}, median {median}")
    successes = f", {result['success_rate']:.0%} succeeded" if result["success_rate"] else ""
    print(
        f"{result['episodes']} episodes of {result['mean_length']:.0f} steps on average{successes}"
    )
    if "mean_level" in result:
        print(f"mean level {result['mean_level']:.2f}, best {result['best_level']}")
        for level, (name, share) in enumerate(result["share_reaching"].items(), 1):
            print(f"{level:>4} {name:<16} {share:7.2%}")
    if "passed" in result:
        verdict = "passed" if result["passed"] else "failed"
        counts = f"{result['successes']} succeeded, and {result['needed']} had to"
        print(f"{result['suite']} {verdict}: {counts}")


def watch(**arguments: Any) -> None:
    """show a run's policy in a window, or write a GIF or an MP4"""
    evergym.watch(**arguments)
    if "out" in arguments:
        print(arguments["out"])


def landscape(**arguments: Any) -> None:
    """draw a policy's fitness over two of its weights, or animate it over a third"""
    print(evergym.landscape(**{"out": True, **arguments}).path)


def state_graph(**arguments: Any) -> None:
    """draw a recurrent policy's memory as a graph of states"""
    graph = evergym.state_graph(**{"out": True, **arguments})
    print(f"{graph.num_states} states, {len(graph.moves)} kinds of move\n{graph.path}")


def track(**arguments: Any) -> None:
    """follow moving peaks by self-adaptive mutation, and animate the ellipses"""
    print(f"offline error {evergym.track_peaks(**arguments).offline_error:.3g}")
    if "out" in arguments:
        print(arguments["out"])


def play(**arguments: Any) -> None:
    """play an environment at the keyboard"""
    evergym.play(**arguments)


def check(name: str, **arguments: Any) -> None:
    """run the conformance suite on an environment or an algorithm"""
    failed = 0
    for own, verdict, detail in evergym.check(name, **arguments):
        print(f"{verdict:<8}{own}{detail and ': '}{detail}", flush=True)
        failed += verdict == "FAILED"
    if failed:
        raise evergym.EvergymError(f"{name} failed {failed} of its checks")


def thinning(**arguments: Any) -> None:
    """train with ever fewer levels rewarded, and plot the levels reached"""
    print(evergym.thinning(**arguments))


def controls(**arguments: Any) -> None:
    """try a POET course from scratch, by a direct path and without transfer, in a rose plot"""
    print(evergym.controls(**arguments))


def export_suite(**arguments: Any) -> None:
    """save a POET run's courses as a suite for eval"""
    print(evergym.export_suite(**arguments))


def tournament(agents: list[str], as_json: bool = False, **arguments: Any) -> None:
    """rate agents by games against each other, and evolve a population of them"""
    result = evergym.tournament(*agents, **{"out": "tournament.html", **arguments})
    if as_json:
        print(json.dumps(result))
        return
    width = max(len(agent["name"]) for agent in result["agents"])
    print(f"{'':<{width}}  {'body':<8} {'policy':<7} {'strategy':<9} {'rating':>11} {'won':>5}")
    for own in result["agents"]:
        kind = f"{own['body']:<8} {own['policy']:<7} {own['strategy']:<9}"
        rating = f"{own['rating']:5.1f} ± {own['deviation']:.1f}"
        alive = (
            f"  {own['population'][0]:>5} → {own['population'][-1]}" if "population" in own else ""
        )
        print(f"{own['name']:<{width}}  {kind} {rating} {own['win_rate']:5.0%}{alive}")
    if "evolution" in result:
        print(f"→ is each type's number before and after evolution, {result['evolution']['label']}")
    print(result["page"])


def report(runs: list[str], out: str | None = None) -> None:
    """write one HTML page for a run, or comparing several"""
    print(evergym.report(*runs, out=out))
