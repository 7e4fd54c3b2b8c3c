"""Runs the command, and turns its outcome into an exit status."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext

import evergym
from evergym.cli import parsing, streams
from evergym.cli.arguments import COMMANDS
from evergym.core.errors import EvergymError

# The last two are what a shell reports for SIGINT and SIGPIPE.
_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's, and give its exit status."""
    streams.allow_any_encoding()
    try:
        return _run_and_report_errors(list(sys.argv[1:] if words is None else words))
    except BrokenPipeError:  # the reader has left, as `head` does
        streams.discard_output()
        return _PIPE_CLOSED


def _run_and_report_errors(words: list[str]) -> int:
    try:
        try:
            _run(words)
        finally:
            streams.flush()  # a failed write would otherwise be met at exit, with a traceback
    except BrokenPipeError:
        raise
    except (EvergymError, OSError) as error:
        message = "; ".join([str(error), *getattr(error, "__notes__", ())])
        print(f"evergym: {' '.join(message.splitlines())}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt as interrupt:
        print(f"evergym: {str(interrupt) or 'stopped'}", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _run(words: list[str]) -> None:
    if not words or words[0] not in COMMANDS:
        parsing.answer_without_command(words)
        return
    command = COMMANDS[words[0]]
    if {"-h", "--help"} & set(words):
        print(parsing.help_page(command, words[1:]), end="")
        return
    arguments = parsing.parse(command, words[1:])
    address = arguments.pop("ray", None)
    with nullcontext() if address is None else evergym.cluster(address):
        command.function(**arguments)
