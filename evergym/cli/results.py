"""Prints the results of training, evaluation and tournaments for a person to read."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

import evergym


def _score(value: float, digits: int = 3) -> str:
    from evergym.rendering.numbers import format_score

    return format_score(value, digits)


def print_run(run: evergym.Run) -> None:
    """Print what a run reached, and where its files are."""
    summary = run.summary
    line = f"{summary['steps']:,} steps in {summary['seconds']:.1f} s"
    line += f"; score {_score(summary['score'])}"
    if "mean_level" in summary:
        line += f"; mean level {summary['mean_level']:.1f}"
    if "outcome" in summary:
        line += f"; {summary['outcome']}"
    if "courses" in summary:
        line += f" on {summary['policy']}"
        line += f"; {summary['solved']} of {len(summary['courses'])} courses solved"
    print(line)
    print(f"run:    {run.path}")
    if run.folder.report.exists():
        print(f"report: {run.folder.report}")


def print_seeds(runs: Sequence[evergym.Run], compared: bool) -> None:
    """Print the run of each seed and, if they were `compared`, where that page is."""
    for run in runs:
        print_run(run)
    if compared:
        print(f"comparison: {runs[0].path.with_name('comparison.html')}")


def print_evaluation(result: dict[str, Any]) -> None:
    """Print what `evaluate` gives where the environment does not drift."""
    settings = json.dumps(result["task"] | result["options"])
    print(f"{result['policy']} on {result['env']} {settings}")
    for name, test in result.get("tests", {}).items():
        score = _score(test["mean"])
        if test["standard_error"] is not None:
            score += f" ± {_score(test['standard_error'])}"
        print(f"{name:<14} {score:>16} {test['success_rate']:5.0%} succeeded")

    if "passed" not in result:
        mean = _score(result["mean"])
        if result["standard_error"] is not None:
            mean += f" ± {_score(result['standard_error'])} (standard error)"
        print(f"mean return {mean}, median {_score(result['median'])}")
    line = f"{result['episodes']} episodes of {result['mean_length']:.0f} steps on average"
    if result["success_rate"]:
        line += f", {result['success_rate']:.0%} succeeded"
    print(line)

    if "mean_level" in result:
        print(f"mean level {result['mean_level']:.2f}, best {result['best_level']}")
        for level, (name, share) in enumerate(result["share_reaching"].items(), 1):
            print(f"{level:>4} {name:<16} {share:7.2%}")
    if "passed" in result:
        verdict = "passed" if result["passed"] else "failed"
        counts = f"{result['successes']} succeeded, and {result['needed']} had to"
        print(f"{result['suite']} {verdict}: {counts}")


def _estimate_cells(estimate: dict[str, Any], scale: float = 1) -> list[str]:
    """Write each mean of an estimate, with the half-width of its interval if it has one."""
    means = [_score(mean) for mean in scale * np.atleast_1d(estimate["mean"])]
    if estimate["interval"] is None:
        return means
    widths = scale * np.atleast_1d(estimate["interval"])
    return [f"{mean} ± {_score(width, 2)}" for mean, width in zip(means, widths, strict=True)]


def print_adaptation(result: dict[str, Any]) -> None:
    """Print what `evaluate` gives under a drift: a column for each strategy."""
    print(f"{result['env']}: {result['repeats']} passes of {', '.join(result['sequences'])}")
    has_rounds = result["round"] > 1
    columns = []
    for name, scores in result["strategies"].items():
        if has_rounds:
            cells = _estimate_cells(scores["success_rate"], scale=100)
            cells += _estimate_cells(scores["last_quarter"], scale=100)
        else:
            cells = _estimate_cells(scores)
        columns.append([name, *cells])

    if has_rounds:
        labels = ["rounds", *result["stages"], "last quarter"]
        caption = "percentage of episodes won"
    else:
        labels = ["episode", *range(1, len(columns[0]))]
        caption = "mean return"
    for label, *cells in zip(labels, *columns, strict=True):
        print(f"{label:>12}" + "".join(f"{cell:>18}" for cell in cells))
    if result["repeats"] > 1:
        caption += ", with its 95% interval"
    print(caption)


def print_tournament(result: dict[str, Any]) -> None:
    """Print a row for each agent of a tournament, and where the page is."""
    width = max(len(agent["name"]) for agent in result["agents"])
    print(f"{'':<{width}}  {'body':<8} {'policy':<7} {'strategy':<9} {'rating':>11} {'won':>5}")
    for agent in result["agents"]:
        traits = f"{agent['body']:<8} {agent['policy']:<7} {agent['strategy']:<9}"
        rating = f"{agent['rating']:5.1f} ± {agent['deviation']:.1f}"
        line = f"{agent['name']:<{width}}  {traits} {rating} {agent['win_rate']:5.0%}"
        if "population" in agent:
            line += f"  {agent['population'][0]:>5} → {agent['population'][-1]}"
        print(line)
    if "evolution" in result:
        print(f"→ is each type's number before and after evolution, {result['evolution']['label']}")
    print(result["page"])
