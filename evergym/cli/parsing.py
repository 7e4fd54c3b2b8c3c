"""Reads a command line with argparse, in two passes.

Most flags are settings of an algorithm or an environment, which the line itself names. The first
pass finds those names. The second has a flag for each of their settings, and reads the whole line.
"""

import argparse
import re
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NoReturn

import evergym
from evergym.cli import setting_flags, values
from evergym.cli.arguments import COMMANDS, Command
from evergym.cli.settings import Accepted
from evergym.core.errors import EvergymError, unknown_name_error

_FLAG = re.compile(r"--\w[\w-]*(?==|$)")

# The first pass cannot know how many words a setting's flag takes, which matters if one comes
# before a positional argument. It tries these in turn: all that follow, one, and none.
_GUESSES = ("*", "?", None)

_HOW_TO_WRITE = (
    "Write a list as --gap 1 3, an empty one as [], and an unset value as none. "
    "--NAME alone means true, and --no-NAME means false."
)
_WHOLE_TABLE_HELP = {
    "settings": "the algorithm's settings, as a JSON table",
    "options": "options as a JSON table; for another package's id, those of gymnasium.make",
    "task": "the task's fields, as a JSON table",
}


class _UsageError(EvergymError):
    """argparse refused the line."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,  # a flag that is not given is not passed on
            formatter_class=_formatter,
            suggest_on_error=True,
            **details,
        )

    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message} (see {self.prog} --help)")


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.HelpFormatter(prog, max_help_position=30)


def answer_without_command(words: Sequence[str]) -> None:
    """Print the list of commands or the version, or refuse an unknown command."""
    if words and not words[0].startswith("-"):
        raise unknown_name_error("command", words[0], COMMANDS)
    parser = _Parser(
        prog="evergym",
        description=str(evergym.__doc__).partition("\n")[0],
        epilog="`evergym COMMAND --help` describes a command. Start with `evergym demo`.",
    )
    parser.add_argument("--version", action="version", version=metadata.version("evergym"))
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in COMMANDS.values():
        listing.add_parser(command.name, help=command.summary)
    parser.parse_args(words)
    parser.print_help()


def _command_parser(command: Command) -> _Parser:
    """Make a parser of the arguments that the command itself declares."""
    parser = _Parser(prog=f"evergym {command.name}", description=command.summary)
    for name, details in command.arguments.items():
        parser.add_argument(name, **details)
    return parser


def _declared_names(command: Command) -> set[str]:
    """The names that a setting cannot have as a flag, because the command uses them."""
    names = {name.lstrip("-").replace("-", "_") for name in command.arguments}
    destinations = {details["dest"] for details in command.arguments.values() if "dest" in details}
    return {"help", *names, *destinations}


def _flags_in(words: Sequence[str]) -> list[str]:
    matches = (_FLAG.match(word) for word in words)
    return list(dict.fromkeys(match[0] for match in matches if match))


def _name_of(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def _first_pass(command: Command, words: Sequence[str], guess: str | None) -> dict[str, Any]:
    """Read the declared arguments, and skip every other flag with the words that `guess` says."""
    parser = _command_parser(command)
    for flag in _flags_in(words):
        if flag in command.arguments or flag == "--help":
            continue
        if any(word.startswith(f"{flag}=") for word in words):
            parser.add_argument(flag, dest="skipped", nargs=guess or "?")
        elif guess is None or _name_of(flag).startswith("no_"):
            parser.add_argument(flag, dest="skipped", action="store_true")
        else:
            parser.add_argument(flag, dest="skipped", nargs=guess)
    return vars(parser.parse_known_args(words)[0])


def _second_pass(
    command: Command, words: Sequence[str], accepted: Accepted, bare_switches: bool
) -> dict[str, Any]:
    """Read the whole line, with a flag for each setting."""
    parser = _command_parser(command)
    taken = _declared_names(command) | set(accepted.whole_tables)
    flags = [name for name in command.arguments if name.startswith("--")]
    flags += _add_whole_tables(parser, accepted)
    flags += setting_flags.add_flags(parser, accepted.tables, taken, bare_switches)
    if accepted.takes_any_flag:
        _add_untyped_flags(parser, words, taken | set(map(_name_of, flags)))

    namespace, unread = parser.parse_known_args(words)
    if unknown_flags := _flags_in(unread):
        if not accepted.tables:
            raise unknown_name_error("argument", unknown_flags[0], flags)
        names = [flag.removeprefix("--") for flag in flags]
        raise unknown_name_error("setting", unknown_flags[0].removeprefix("--"), names)
    if unread:
        parser.error(f"unexpected argument {unread[0]!r}")
    return vars(namespace)


def _add_whole_tables(parser: _Parser, accepted: Accepted) -> list[str]:
    for table in accepted.whole_tables:
        help_line = _WHOLE_TABLE_HELP[table]
        parser.add_argument(f"--{table}", type=values.json_value, metavar="JSON", help=help_line)
    return [f"--{table}" for table in accepted.whole_tables]


def _add_untyped_flags(parser: _Parser, words: Sequence[str], taken: set[str]) -> None:
    """Accept each further flag on the line, with a value of any type."""
    for flag in _flags_in(words):
        name = _name_of(flag)
        if name in taken or name.removeprefix("no_") in taken:
            continue
        if name.startswith("no_"):
            parser.add_argument(flag, dest=name.removeprefix("no_"), action="store_false")
        else:
            parser.add_argument(flag, dest=name, **setting_flags.details_for(Any))


def parse(command: Command, words: Sequence[str]) -> dict[str, Any]:
    """Give the keyword arguments for a command's function, from the words after its name."""
    first_pass_errors = []
    later_errors = []
    for guess in _GUESSES:
        try:
            declared = _first_pass(command, words, guess)
        except _UsageError as error:
            first_pass_errors.append(error)
            continue
        try:
            accepted = command.find_settings(declared)
            arguments = _second_pass(command, words, accepted, bare_switches=guess is None)
            if command.find_settings(arguments) == accepted:  # so the guess was good enough
                return arguments
        except EvergymError as error:
            later_errors.append(error)
    unclear = EvergymError(f"put the flags last (see evergym {command.name} --help)")
    raise [*later_errors, *first_pass_errors, unclear][0]


def help_page(command: Command, words: Sequence[str]) -> str:
    """Give a command's help. If the line names what it is to run on, list those settings too."""
    words = [word for word in words if word not in ("-h", "--help")]
    parser = _command_parser(command)
    positionals = [name for name in command.arguments if not name.startswith("-")]
    usage = _Parser(prog=parser.prog, add_help=False, color=False)
    for name in positionals:
        usage.add_argument(name, **command.arguments[name])
    parser.usage = usage.format_usage().removeprefix("usage: ").strip() + " [FLAGS]"
    parser.epilog = command.epilog
    if positionals and not words:
        return parser.format_help()
    try:
        arguments = parse(command, words)
    except _UsageError:
        return parser.format_help()
    accepted = command.find_settings(arguments)
    if accepted.tables:
        parser.epilog = _HOW_TO_WRITE
        _add_whole_tables(parser, accepted)
        taken = _declared_names(command) | set(accepted.whole_tables)
        current = accepted.current_values(arguments)
        setting_flags.add_help_sections(parser, accepted.tables, taken, current)
    return parser.format_help()
