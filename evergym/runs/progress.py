"""The progress bar. Where output is not a terminal, a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from evergym.rendering.numbers import format_score

_LINE_SECONDS = 30


class _ForgivingStream:
    """Drops what a stream cannot take, so that a closed pipe or terminal never ends the work."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _status(row: dict[str, Any]) -> str:
    own = {
        k: v for k, v in row.items() if k not in ("iteration", "steps", "seconds", "eval_return")
    }
    numbers = [(k.replace("_", " "), v) for k, v in own.items() if isinstance(v, int | float)]
    shown = [
        f"{name} {value if isinstance(value, int) else format_score(value)}"
        for name, value in numbers[:3]
    ]
    steps = [f"{row['steps'] / 1e6:.1f}M steps"] if "steps" in row else []
    return ", ".join([*steps, *shown])


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Callable[[float, dict[str, Any]], None]]:
    """Gives a function that takes the share of the budget spent, and the latest metrics."""
    stream = cast(IO[str], _ForgivingStream(Console(stderr=True).file))
    console = Console(file=stream, quiet=not shown)
    last_line = time.monotonic()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = console.is_terminal or console.is_jupyter
    with Progress(
        *columns, console=console, refresh_per_second=2, disable=not (shown and live)
    ) as bar:
        task = bar.add_task(title, total=1, status="")

        def update(share: float, row: dict[str, Any]) -> None:
            nonlocal last_line
            bar.update(task, completed=min(share, 1), status=_status(row))
            if not live and (share >= 1 or time.monotonic() - last_line >= _LINE_SECONDS):
                last_line = time.monotonic()
                console.print(
                    f"{title} {min(share, 1):4.0%} {_status(row)}", markup=False, soft_wrap=True
                )

        yield update
