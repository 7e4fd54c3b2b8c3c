"""Parses the command line, calls evergym, and prints the result."""

import argparse
import json
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NoReturn

import evergym
from evergym.cli import flags
from evergym.core.errors import EvergymError, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise EvergymError(f"{message} (see {self.prog} --help)")


def _announce(run: "evergym.Run") -> None:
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


def _demo(**arguments: Any) -> None:
    """run POET on the walker for about ten minutes, and write a report"""
    _announce(evergym.demo(**arguments))


def _list() -> None:
    """list environments, algorithms, wrappers and bonuses"""
    for group, listings in evergym.catalogue().items():
        print(f"{group}:")
        for name, package, description in listings:
            print(f"  {name:<34} {package:<10} {description}")
        print("" if listings else "  none installed\n")


def _train(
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


def _resume(**arguments: Any) -> None:
    """go on with a run from its last checkpoint"""
    _announce(evergym.resume(**arguments))


def _eval(as_json: bool = False, **arguments: Any) -> None:
    """score a run's policy on fresh episodes"""
    from evergym.runs.progress import format_score

    result = evergym.evaluate(**arguments)
    if as_json:
        print(json.dumps(result))
        return
    error = (
        ""
        if result["standard_error"] is None
        else f" ± {format_score(result['standard_error'])} (standard error)"
    )
    print(f"{result['policy']} on {result['env']} {json.dumps(result['task'] | result['options'])}")
    if "suite" not in result:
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
    if "suite" in result:
        verdict = "passed" if result["passed"] else "failed"
        counts = f"{result['successes']} succeeded, and {result['needed']} had to"
        print(f"{result['suite']} {verdict}: {counts}")


def _watch(**arguments: Any) -> None:
    """show a run's policy in a window, or write a GIF or an MP4"""
    evergym.watch(**arguments)
    if "out" in arguments:
        print(arguments["out"])


def _landscape(**arguments: Any) -> None:
    """draw a policy's fitness over two of its weights, or animate it over a third"""
    print(evergym.landscape(**{"out": True, **arguments}).path)


def _state_graph(**arguments: Any) -> None:
    """draw a recurrent policy's memory as a graph of states"""
    graph = evergym.state_graph(**{"out": True, **arguments})
    print(f"{graph.num_states} states, {len(graph.moves)} kinds of move\n{graph.path}")


def _track(**arguments: Any) -> None:
    """follow moving peaks by self-adaptive mutation, and animate the ellipses"""
    print(f"offline error {evergym.track_peaks(**arguments).offline_error:.3g}")
    if "out" in arguments:
        print(arguments["out"])


def _play(**arguments: Any) -> None:
    """play an environment at the keyboard"""
    evergym.play(**arguments)


def _thinning(**arguments: Any) -> None:
    """train with ever fewer levels rewarded, and plot the levels reached"""
    print(evergym.thinning(**arguments))


def _report(runs: list[str], out: str | None = None) -> None:
    """write one HTML page for a run, or comparing several"""
    print(evergym.report(*runs, out=out))


_RUN = {"run": {"metavar": "DIR", "help": "a run folder"}}
_THREADS = {"--threads": {"type": int, "help": "by default, one for each core"}}
_BUDGET = {
    "--minutes": {"help": "total training time"},
    "--steps": {"help": "total environment steps, such as 20e6"},
    "--no-report": {"dest": "report", "action": "store_false", "help": "skip report.html"},
    **_THREADS,
}
_NEW_RUN = {"--out": {"metavar": "DIR", "help": "by default, a new folder under runs/"}, **_BUDGET}
_EPISODES = {
    **_RUN,
    "--episodes": {"type": int, "help": "how many"},
    "--policy": {"metavar": "NAME", "help": "one of the run's policies, such as course-3"},
    "--seed": {"type": int, "help": "chooses the episodes"},
    "--env": {"metavar": "ID", "help": "another environment"},
}
_CHANGES = "Task fields and options are flags too, such as --roughness 3 or --engine box2d."

# For each command: its function, its arguments, and what to say of further flags if it takes them.
_COMMANDS: dict[str, tuple[Any, dict[str, Any], str | None]] = {
    "demo": (_demo, _NEW_RUN, "It takes every flag of `evergym train poet BipedalWalker-v0`."),
    "list": (_list, {}, None),
    "train": (
        _train,
        {
            "algorithm": {"help": "such as es or poet"},
            "env": {"help": "one of ours, or any Gymnasium id"},
            **_NEW_RUN,
            "--config": {
                "metavar": "FILE",
                "help": "settings in TOML, such as a run's config.toml",
            },
            "--seeds": {"metavar": "0..9", "help": "a run for each seed, and a comparison"},
        },
        "Every setting is a flag too: `evergym train ALGORITHM ENV --help` lists them.",
    ),
    "resume": (_resume, {**_RUN, **_BUDGET, "--device": {"help": "such as cpu or cuda"}}, None),
    "eval": (
        _eval,
        {
            **_EPISODES,
            **_THREADS,
            "--suite": {"metavar": "NAME", "help": "one of the family's tests, such as balance"},
            "--json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
        },
        _CHANGES,
    ),
    "watch": (
        _watch,
        {**_EPISODES, "--out": {"metavar": "FILE", "help": "a .gif or an .mp4"}},
        _CHANGES,
    ),
    "landscape": (
        _landscape,
        {
            **_EPISODES,
            "--weights": {
                "type": int,
                "nargs": "+",
                "metavar": "INDEX",
                "help": "two (by default 0 1), or three for a film",
            },
            "--span": {
                "type": float,
                "nargs": "+",
                "help": "how far either side of its own value each weight goes",
            },
            "--size": {"type": int, "help": "points along each side (200)"},
            "--frames": {"type": int, "help": "values of the third weight (21)"},
            "--out": {"metavar": "FILE", "help": "by default, in the run's folder"},
            **_THREADS,
        },
        _CHANGES,
    ),
    "state-graph": (
        _state_graph,
        {
            **_EPISODES,
            "--states": {"type": int, "help": "clusters of hidden vectors (8)"},
            "--symbols": {"type": int, "help": "clusters of observations, and of actions (4)"},
            "--minimise": {"action": "store_true", "help": "merge states that act alike"},
            "--out": {"metavar": "FILE", "help": "by default, in the run's folder"},
        },
        _CHANGES,
    ),
    "track": (
        _track,
        {"--out": {"metavar": "FILE", "help": "a .gif or an .mp4"}},
        "Every setting of the strategy and the peaks is a flag too, such as --order 2 --peaks 3.",
    ),
    "play": (
        _play,
        {
            "env": {"nargs": "?", "help": "by default, Minecraft2D-v0"},
            "--seed": {"type": int, "help": "chooses the episodes"},
        },
        "Task fields and options are flags too, such as --size 32.",
    ),
    "thinning": (
        _thinning,
        {
            "algorithm": {"nargs": "?", "help": "by default, recurrent-ppo"},
            "env": {"nargs": "?", "help": "by default, Minecraft2D-v0"},
            "--every": {"type": int, "nargs": "+", "metavar": "K", "help": "(1 2 3 4 5 10)"},
            **_NEW_RUN,
        },
        "It takes every flag of `evergym train`. Each run has 5 million steps by default.",
    ),
    "report": (
        _report,
        {
            "runs": {"metavar": "DIR", "nargs": "+"},
            "--out": {"metavar": "FILE", "help": "an .html file"},
        },
        None,
    ),
}


def _parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="evergym", description=str(evergym.__doc__).partition("\n")[0])
    parser.add_argument("--version", action="version", version=metadata.version("evergym"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (function, arguments, epilog) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=function.__doc__,
            description=function.__doc__,
            epilog=epilog,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )
        for flag, details in arguments.items():
            command.add_argument(flag, **details)
    return parser, commands.choices


def _dispatch(words: list[str]) -> None:
    parser, commands = _parser()
    if words and not words[0].startswith("-") and words[0] not in commands:
        raise unknown("command", words[0], commands)
    if (
        words[:1] == ["train"]
        and {"-h", "--help"} & {*words[3:]}
        and not any(w.startswith("-") for w in words[1:3])
    ):
        print(commands["train"].format_help() + flags.describe(*words[1:3]))
        return
    known, rest = parser.parse_known_args(words)
    arguments = vars(known)
    if (name := arguments.pop("command")) is None:
        parser.print_help()
        return
    function, declared, takes_settings = _COMMANDS[name]
    if rest and not takes_settings:
        raise unknown("argument", rest[0], [flag for flag in declared if flag.startswith("-")])
    settings = flags.parse(rest)
    for reserved in settings.keys() & {*arguments, "algorithm", "env", "as_json", "callbacks"}:
        raise EvergymError(f"unexpected flag --{reserved}")
    # A budget may be written as 20e6, like any other setting.
    budget = flags.parse(
        [f"--{key}={arguments.pop(key)}" for key in ("minutes", "steps") if key in arguments]
    )
    function(**arguments, **budget, **settings)


def main(words: Sequence[str] | None = None) -> int:
    try:
        _dispatch(list(sys.argv[1:] if words is None else words))
    except (EvergymError, OSError) as error:
        print(f"evergym: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"evergym: {str(interrupt) or 'stopped'}", file=sys.stderr)
        return 130
    return 0
