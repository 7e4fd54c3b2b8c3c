"""The progress bar. Where output is not a terminal, it prints a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from evergym.rendering.numbers import format_score

_SECONDS_BETWEEN_LINES = 30
_MAX_METRICS_SHOWN = 3
_NOT_SHOWN_AS_METRICS = ("iteration", "steps", "seconds", "eval_return")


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


def _format_status(row: dict[str, Any]) -> str:
    """Describe a row of metrics by its steps and its first few numbers."""
    parts = [f"{row['steps'] / 1e6:.1f}M steps"] if "steps" in row else []
    metrics = [
        (name, value)
        for name, value in row.items()
        if name not in _NOT_SHOWN_AS_METRICS and isinstance(value, int | float)
    ]
    for name, value in metrics[:_MAX_METRICS_SHOWN]:
        text = str(value) if isinstance(value, int) else format_score(value)
        parts.append(f"{name.replace('_', ' ')} {text}")
    return ", ".join(parts)


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Callable[[float, dict[str, Any]], None]]:
    """Show progress on standard error, for the length of a `with` block.

    Args:
        title: The text before the bar.
        shown: Whether to show anything.

    Yields:
        A function to call with the share of the work that is done, and the latest metrics.
    """
    stream = cast(IO[str], _ForgivingStream(Console(stderr=True).file))
    console = Console(file=stream, quiet=not shown)
    can_redraw = console.is_terminal or console.is_jupyter
    last_line_at = time.monotonic()
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        refresh_per_second=2,
        disable=not (shown and can_redraw),
    )
    with bar:
        bar_id = bar.add_task(title, total=1, status="")

        def update(share: float, row: dict[str, Any]) -> None:
            nonlocal last_line_at
            share = min(share, 1)
            status = _format_status(row)
            bar.update(bar_id, completed=share, status=status)
            if can_redraw:
                return
            if share == 1 or time.monotonic() - last_line_at >= _SECONDS_BETWEEN_LINES:
                last_line_at = time.monotonic()
                console.print(f"{title} {share:4.0%} {status}", markup=False, soft_wrap=True)

        yield update
