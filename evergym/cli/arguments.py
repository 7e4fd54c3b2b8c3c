"""The arguments that each command declares."""

from typing import Any

from evergym.cli import commands

_RUN = {"run": {"metavar": "DIR", "help": "a run folder"}}
_RUN_OR_ID = {"metavar": "DIR", "help": "a run folder, or an id for its bundled policy"}
_THREADS = {
    "--threads": {"type": int, "help": "by default, one for each core"},
    "--ray": {"metavar": "ADDRESS", "help": "play episodes on a cluster: HOST:PORT, auto or local"},
}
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
COMMANDS: dict[str, tuple[Any, dict[str, Any], str | None]] = {
    "demo": (
        commands.demo,
        _NEW_RUN,
        "It takes every flag of `evergym train poet BipedalWalker-v0`.",
    ),
    "list": (commands.catalogue, {}, None),
    "train": (
        commands.train,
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
    "resume": (
        commands.resume,
        {**_RUN, **_BUDGET, "--device": {"help": "such as cpu or cuda"}},
        None,
    ),
    "eval": (
        commands.evaluate,
        {
            **_EPISODES,
            "run": _RUN_OR_ID,
            **_THREADS,
            "--suite": {"metavar": "NAME", "help": "a family's test, a POET run or its export"},
            "--strategy": {
                "dest": "strategies",
                "nargs": "+",
                "metavar": "NAME",
                "help": "under a drift: only these of the run's, such as meta, none or tracking",
            },
            "--repeats": {"type": int, "help": "under a drift: passes of each sequence (50)"},
            "--deterministic": {"action": "store_true", "help": "under a drift: sample no actions"},
            "--tracking-rate": {"type": float, "help": "by default, the run's own"},
            "--json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
        },
        _CHANGES,
    ),
    "watch": (
        commands.watch,
        {
            **_EPISODES,
            "run": {**_RUN_OR_ID, "nargs": "?"},
            "--strategy": {"metavar": "NAME", "help": "under a drift; by default, the run's first"},
            "--out": {"metavar": "FILE", "help": "a .gif or an .mp4"},
        },
        _CHANGES,
    ),
    "landscape": (
        commands.landscape,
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
        commands.state_graph,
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
        commands.track,
        {"--out": {"metavar": "FILE", "help": "a .gif or an .mp4"}},
        "Every setting of the strategy and the peaks is a flag too, such as --order 2 --peaks 3.",
    ),
    "play": (
        commands.play,
        {
            "env": {"nargs": "?", "help": "by default, Minecraft2D-v0"},
            "--seed": {"type": int, "help": "chooses the episodes"},
            "--speed": {"type": float, "help": "where time runs: its share of the real rate (0.5)"},
        },
        "Task fields and options are flags too, such as --size 32.",
    ),
    "check": (
        commands.check,
        {
            "name": {"help": "an environment's id, or an algorithm"},
            "--env": {
                "metavar": "ID",
                "help": "for an algorithm; by default, the first that it takes",
            },
        },
        "An environment's options, or an algorithm's settings, are flags too.",
    ),
    "thinning": (
        commands.thinning,
        {
            "algorithm": {"nargs": "?", "help": "by default, recurrent-ppo"},
            "env": {"nargs": "?", "help": "by default, Minecraft2D-v0"},
            "--every": {"type": int, "nargs": "+", "metavar": "K", "help": "(1 2 3 4 5 10)"},
            **_NEW_RUN,
        },
        "It takes every flag of `evergym train`. Each run has 5 million steps by default.",
    ),
    "controls": (
        commands.controls,
        {
            "run": {"metavar": "DIR", "help": "a POET run"},
            "--course": {"metavar": "NAME", "help": "by default, the hardest that it solved"},
            "--repeats": {"type": int, "help": "runs from scratch, and on the direct path (5)"},
            "--no-rerun": {"dest": "rerun", "action": "store_false", "help": "skip no-transfer"},
            "--out": {"metavar": "DIR", "help": "by default, in the run's folder"},
            **_THREADS,
        },
        None,
    ),
    "export-suite": (
        commands.export_suite,
        {
            "run": {"metavar": "DIR", "help": "a POET run"},
            "--out": {"metavar": "FILE", "help": "by default, suite.json in the run's folder"},
            "--all": {"dest": "unsolved", "action": "store_true", "help": "unsolved courses too"},
        },
        None,
    ),
    "tournament": (
        commands.tournament,
        {
            "agents": {
                "metavar": "AGENT",
                "nargs": "+",
                "help": "a run, RUN:STRATEGY, a policy file, bundled or bundled:PATTERN",
            },
            "--env": {"metavar": "ID", "help": "by default, the first run's, or RoboSumo-v0"},
            "--games": {"type": int, "help": "between each pair (8)"},
            "--rounds": {"type": int, "help": "in a game (20)"},
            "--bouts": {"type": int, "help": "in a round (3)"},
            "--evolve": {"action": "store_true", "help": "then evolve a population of them"},
            "--population": {"type": int, "help": "agents in it (1050)"},
            "--epochs": {"type": int, "help": "of evolution (10)"},
            "--epoch-games": {"type": int, "help": "in each epoch (1000)"},
            "--play-all": {"action": "store_true", "help": "play its games, and draw no results"},
            "--seed": {"type": int, "help": "chooses the games"},
            "--out": {"metavar": "FILE", "help": "by default, tournament.html"},
            "--json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
            **_THREADS,
        },
        "Task fields and options are flags too, such as --masses paper.",
    ),
    "report": (
        commands.report,
        {
            "runs": {"metavar": "DIR", "nargs": "+"},
            "--out": {"metavar": "FILE", "help": "an .html file"},
        },
        None,
    ),
}
