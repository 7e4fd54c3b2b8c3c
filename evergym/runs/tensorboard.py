"""The run's metrics as TensorBoard events."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def _scalars(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield prefix + name, value


class EventLog:
    """Starts afresh each time, so that a resumed run's curves never double back."""

    def __init__(self, folder: Path) -> None:
        from tensorboardX.record_writer import RecordWriter

        folder.mkdir(exist_ok=True)
        self._writer = RecordWriter(str(folder.resolve() / "events.out.tfevents.evergym"))

    def write(self, rows: Iterable[dict[str, Any]], started: float) -> None:
        from tensorboardX.proto.event_pb2 import Event

        for row in rows:
            event = Event(step=row["steps"], wall_time=started + row["seconds"])
            for tag, value in _scalars(row):
                if tag not in ("steps", "seconds"):
                    event.summary.value.add(tag=tag, simple_value=value)
            self._writer.write(event.SerializeToString())
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
