"""The run's metrics as TensorBoard events."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def _scalars(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Yield each number in a row with its tag. Those of a nested dict are tagged "outer/inner"."""
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield prefix + name, value


class EventLog:
    """Writes a TensorBoard event file in a folder.

    It replaces the file of an earlier start, so that a resumed run's curves never double back.
    """

    def __init__(self, folder: Path) -> None:
        from tensorboardX.record_writer import RecordWriter

        folder.mkdir(exist_ok=True)
        self._writer = RecordWriter(str(folder.resolve() / "events.out.tfevents.evergym"))

    def write(self, rows: Iterable[dict[str, Any]], start_time: float) -> None:
        """Write an event for each row of metrics, whose seconds count from a Unix `start_time`."""
        from tensorboardX.proto.event_pb2 import Event

        for row in rows:
            event = Event(step=row["steps"], wall_time=start_time + row["seconds"])
            for tag, value in _scalars(row):
                if tag not in ("steps", "seconds"):
                    event.summary.value.add(tag=tag, simple_value=value)
            self._writer.write(event.SerializeToString())
        self._writer.flush()

    def close(self) -> None:
        """Close the file."""
        self._writer.close()
