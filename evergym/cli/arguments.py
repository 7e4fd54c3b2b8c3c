"""The commands, and the arguments that each declares for itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evergym.cli import commands, settings, values

Details = dict[str, Any]
"""The keywords of argparse's `add_argument`."""


@dataclass(frozen=True)
class Command:
    """A subcommand of `evergym`."""

    name: str
    summary: str
    function: Callable[..., None]
    """Gets the arguments that were given, as keywords."""
    arguments: dict[str, Details] = field(default_factory=dict)
    find_settings: Callable[[settings.Arguments], settings.Accepted] = settings.no_settings
    """Gives the settings that are flags too."""
    epilog: str | None = None


def _text(metavar: str, help_line: str, **details: Any) -> Details:
    return {"metavar": metavar, "help": help_line, **details}


def _optional_positional(metavar: str, help_line: str, default: str) -> Details:
    return _text(metavar, f"{help_line} (default: {default})", nargs="?", default=default)


def _count(help_line: str) -> Details:
    return _text("N", help_line, type=values.whole_number)


def _counts(metavar: str, help_line: str) -> Details:
    return _text(metavar, help_line, action=values.ListAction, item=values.whole_number)


def _switch(help_line: str, **details: Any) -> Details:
    return {"action": "store_true", "help": help_line, **details}


def _switch_off(name: str, help_line: str) -> Details:
    return {"action": "store_false", "dest": name, "help": help_line}


_RUN = _text("DIR", "a run's folder")
_POET_RUN = _text("DIR", "the folder of a POET run")
_RUN_OR_ID_HELP = "a run's folder, or an environment's id for its bundled policy"
_JSON = _switch("print the whole result as JSON", dest="as_json")
_NO_PROGRESS = _switch_off("progress", "show no progress bar")
_DETERMINISTIC = _switch("take the most likely action at each step, and sample none")
_PICTURE = _text("FILE", "the picture to write (default: one in the run's folder)")
_WORKERS = {
    "--threads": _count("the number of threads (default: one for each core)"),
    "--ray": _text("ADDRESS", "play the episodes on a Ray cluster: HOST:PORT, auto or local"),
}
_TRAINING = {
    "--minutes": _text("X", "the run's total training time", type=values.or_none(values.number)),
    "--steps": _text(
        "N",
        "the run's total environment steps, such as 20e6",
        type=values.or_none(values.whole_number),
    ),
    "--no-report": _switch_off("report", "write no report.html at the end"),
    "--no-progress": _NO_PROGRESS,
    **_WORKERS,
}
_NEW_RUN = {
    "--out": _text("DIR", "the folder to write (default: a new one under runs/)"),
    "--config": _text("FILE", "read settings from a TOML file, such as a run's config.toml"),
    **_TRAINING,
}
_POLICY = {
    "--policy": _text("NAME", "which of the run's policies to use, such as course-3"),
    "--seed": _count("the random seed of the episodes (default: 0)"),
    "--env": _text("ID", "use this environment in place of the run's"),
}


def _environment_flags(line: str) -> str:
    return (
        "The environment's options and the task's fields are flags too: "
        f"`evergym {line} --help` lists them."
    )


_COMMANDS = [
    Command(
        "demo",
        "run POET on the walker for about ten minutes, and write a report",
        commands.demo,
        _NEW_RUN,
        settings.for_demo,
    ),
    Command(
        "list",
        "list environments, algorithms, wrappers, bonuses and optimisers",
        commands.catalogue,
    ),
    Command(
        "train",
        "train an algorithm on an environment",
        commands.train,
        {
            "algorithm": {"help": "a name from `evergym list`, such as ppo or poet"},
            "env": {"help": "an id from `evergym list`, any Gymnasium id, or module:id"},
            "--seeds": _text(
                "SEEDS",
                "train a run for each seed, such as 0..9 or 1,4,7, and compare them",
                type=values.seeds,
            ),
            **_NEW_RUN,
        },
        settings.for_training,
        "Every setting is a flag too: `evergym train ALGORITHM ENV --help` lists them.",
    ),
    Command(
        "resume",
        "go on with a run from its last checkpoint",
        commands.resume,
        {
            "run": _text("DIR", "a run's folder, or the folder that `train --seeds` made"),
            "--device": _text("DEVICE", "move the learner to this torch device, such as cuda"),
            **_TRAINING,
        },
    ),
    Command(
        "eval",
        "score a run's policy on fresh episodes or, under a drift, its ways of adapting",
        commands.evaluate,
        {
            "run": _text("DIR", _RUN_OR_ID_HELP),
            "--episodes": _count(
                "the number of episodes (default: 100), or under a drift the number in each pass"
            ),
            **_POLICY,
            "--deterministic": _DETERMINISTIC,
            "--suite": _text(
                "NAME",
                "score on a test suite: one of the environment's, a POET run, or a file from "
                "export-suite",
            ),
            "--strategy": _text(
                "NAME",
                "under a drift, the ways of adapting to compare, such as meta, tracking or none",
                dest="strategies",
                nargs="+",
            ),
            "--repeats": _count("under a drift, the passes through each sequence (default: 50)"),
            "--tracking-rate": _text(
                "X", "the learning rate of the tracking strategy (default: the run's)", type=float
            ),
            "--json": _JSON,
            **_WORKERS,
        },
        settings.for_saved_policy,
        _environment_flags("eval DIR"),
    ),
    Command(
        "watch",
        "show a run's policy in a window, or write a GIF or an MP4",
        commands.watch,
        {
            "run": _optional_positional("DIR", _RUN_OR_ID_HELP, "BipedalWalker-v0"),
            "--out": _text("FILE", "write a .gif or an .mp4, and open no window"),
            "--episodes": _count("the number of episodes (default: 1, or a drift's whole pass)"),
            **_POLICY,
            "--deterministic": _DETERMINISTIC,
            "--strategy": _text(
                "NAME", "under a drift, the way of adapting to show (default: the run's first)"
            ),
        },
        settings.for_saved_policy,
        _environment_flags("watch DIR"),
    ),
    Command(
        "landscape",
        "draw a policy's fitness over two of its weights, or animate it over a third",
        commands.landscape,
        {
            "run": _RUN,
            "--out": _PICTURE,
            "--weights": _counts(
                "INDEX", "the two weights to vary (default: 0 1), or three for an animation"
            ),
            "--span": _text(
                "X",
                "how far each weight goes to either side of its trained value",
                action=values.ListAction,
                item=values.number,
            ),
            "--size": _count("the number of points along each side of the grid (default: 200)"),
            "--frames": _count("the number of values of the third weight (default: 21)"),
            "--episodes": _count("the number of episodes at each point (default: 1)"),
            **_POLICY,
            "--no-progress": _NO_PROGRESS,
            **_WORKERS,
        },
        settings.for_saved_policy,
        _environment_flags("landscape DIR"),
    ),
    Command(
        "state-graph",
        "draw a recurrent policy's memory as a graph of states",
        commands.state_graph,
        {
            "run": _RUN,
            "--out": _PICTURE,
            "--states": _count("the number of clusters of hidden vectors (default: 8)"),
            "--symbols": _count(
                "the number of clusters of continuous observations, and of actions (default: 4)"
            ),
            "--minimise": _switch("merge the states that act alike"),
            "--episodes": _count("the number of episodes to record (default: 20)"),
            **_POLICY,
        },
        settings.for_saved_policy,
        _environment_flags("state-graph DIR"),
    ),
    Command(
        "track",
        "follow moving peaks with a self-adaptive evolution strategy",
        commands.track,
        {"--out": _text("FILE", "write an animation of the population, as a .gif or an .mp4")},
        settings.for_track,
    ),
    Command(
        "play",
        "play an environment at the keyboard",
        commands.play,
        {
            "env": _optional_positional("ENV", "the environment's id", "Minecraft2D-v0"),
            "--seed": _count("the random seed of the episodes"),
            "--speed": _text(
                "X",
                "the speed of the walker or a cart-pole, where 1 is real time (default: 0.5)",
                type=float,
            ),
        },
        settings.for_play,
        _environment_flags("play ENV"),
    ),
    Command(
        "check",
        "run the conformance suite on an environment or an algorithm",
        commands.check,
        {
            "name": _text("NAME", "an environment's id, or an algorithm's name"),
            "--env": _text(
                "ID", "the environment to check an algorithm on (default: the first that it takes)"
            ),
        },
        settings.for_check,
        "An environment's options, or an algorithm's settings, are flags too: "
        "`evergym check NAME --help` lists them.",
    ),
    Command(
        "thinning",
        "train with ever fewer levels rewarded, and plot the levels reached",
        commands.thinning,
        {
            "algorithm": _optional_positional("ALGORITHM", "the learner", "recurrent-ppo"),
            "env": _optional_positional("ENV", "an environment with levels", "Minecraft2D-v0"),
            "--every": _counts(
                "K", "for each K, train with every K-th level rewarded (default: 1 2 3 4 5 10)"
            ),
            **_NEW_RUN,
        },
        settings.for_training,
        "Each run has 5 million steps by default. Every setting is a flag too: "
        "`evergym thinning ALGORITHM ENV --help` lists them.",
    ),
    Command(
        "controls",
        "train on a POET run's course without POET, and plot how far each control gets",
        commands.controls,
        {
            "run": _POET_RUN,
            "--out": _text("DIR", "the folder to write (default: one in the run's folder)"),
            "--course": _text("NAME", "the course to train on (default: the hardest solved one)"),
            "--repeats": _count(
                "the number of runs from scratch, and of runs by a direct curriculum (default: 5)"
            ),
            "--no-rerun": _switch_off("rerun", "do not repeat the POET run without transfer"),
            "--no-progress": _NO_PROGRESS,
            **_WORKERS,
        },
    ),
    Command(
        "export-suite",
        "save a POET run's solved courses as a test suite for eval",
        commands.export_suite,
        {
            "run": _POET_RUN,
            "--out": _text("FILE", "the file to write (default: suite.json in the run's folder)"),
            "--all": _switch("save the unsolved courses too", dest="unsolved"),
        },
    ),
    Command(
        "tournament",
        "rate agents by games against each other, and evolve a population of them",
        commands.tournament,
        {
            "agents": _text(
                "AGENT",
                "a run, RUN:STRATEGY, a policy file, bundled or bundled:PATTERN",
                nargs="+",
            ),
            "--out": _text("FILE", "the page to write (default: tournament.html)"),
            "--env": _text("ID", "the game to play (default: the first run's, or RoboSumo-v0)"),
            "--games": _count("the number of games between each pair of agents (default: 8)"),
            "--rounds": _count("the number of rounds in a game (default: 20)"),
            "--bouts": _count("the number of bouts in a round (default: 3)"),
            "--seed": _count("the random seed of the games (default: 0)"),
            "--evolve": _switch("after the tournament, evolve a population of the agents"),
            "--population": _count("the size of the evolving population (default: 1050)"),
            "--epochs": _count("the number of epochs of evolution (default: 10)"),
            "--epoch-games": _count("the number of games in each epoch (default: 1000)"),
            "--play-all": _switch(
                "play each game of the evolution, rather than sample the tournament's results"
            ),
            "--json": _JSON,
            "--no-progress": _NO_PROGRESS,
            **_WORKERS,
        },
        settings.for_tournament,
        _environment_flags("tournament AGENT"),
    ),
    Command(
        "report",
        "write one HTML page about a run, or comparing several",
        commands.report,
        {
            "runs": _text("DIR", "the folder of each run", nargs="+"),
            "--out": _text(
                "FILE",
                "the file to write (default: the run's report.html; for several, comparison.html)",
            ),
        },
    ),
]
COMMANDS = {command.name: command for command in _COMMANDS}
