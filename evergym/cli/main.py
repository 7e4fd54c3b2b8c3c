"""Parses the command line, and runs the command."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import metadata
from typing import NoReturn

import evergym
from evergym.cli import flags
from evergym.cli.arguments import COMMANDS
from evergym.core.errors import EvergymError, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise EvergymError(f"{message} (see {self.prog} --help)")


def _parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="evergym", description=str(evergym.__doc__).partition("\n")[0])
    parser.add_argument("--version", action="version", version=metadata.version("evergym"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (function, arguments, epilog) in COMMANDS.items():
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
    function, declared, takes_settings = COMMANDS[name]
    if rest and not takes_settings:
        raise unknown("argument", rest[0], [flag for flag in declared if flag.startswith("-")])
    settings = flags.parse(rest)
    for reserved in settings.keys() & {*arguments, "algorithm", "env", "as_json", "callbacks"}:
        raise EvergymError(f"unexpected flag --{reserved}")
    # A budget may be written as 20e6, like any other setting.
    budget = flags.parse(
        [f"--{key}={arguments.pop(key)}" for key in ("minutes", "steps") if key in arguments]
    )
    with evergym.cluster(arguments.pop("ray")) if "ray" in arguments else nullcontext():
        function(**arguments, **budget, **settings)


def main(words: Sequence[str] | None = None) -> int:
    try:
        _dispatch(list(sys.argv[1:] if words is None else words))
    except (EvergymError, OSError) as error:
        message = "; ".join([str(error), *getattr(error, "__notes__", ())])
        print(f"evergym: {' '.join(message.splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"evergym: {str(interrupt) or 'stopped'}", file=sys.stderr)
        return 130
    return 0
