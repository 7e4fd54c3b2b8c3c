"""The training loop: budget, checkpoints, callbacks and signals."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from evergym.runs.folder import RunFolder
from evergym.runs.progress import progress_bar
from evergym.runs.tensorboard import EventLog
from evergym.runs.trainer import Trainer
from evergym.storage.json_files import portable, write_json

CHECKPOINT_SECONDS = 15

Callback = Callable[[dict[str, Any]], bool | None]
"""Gets each iteration's metrics. As in Stable-Baselines3, returning False ends the run."""


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets an event; the second interrupts at once."""
    asked = threading.Event()

    def handle(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(
                    signal.signal, number, signal.signal(number, handle) or signal.SIG_DFL
                )
        yield asked


class _Recorder:
    """Holds metrics until the next checkpoint, then writes in an order that survives a kill."""

    def __init__(self, trainer: Trainer, folder: RunFolder) -> None:
        self.trainer, self.folder = trainer, folder
        self.rows: list[dict[str, Any]] = []
        self.saved_at = time.monotonic()
        self._started = time.time() - trainer.seconds
        self._earlier = folder.read_metrics(trainer.logged)
        self._events: EventLog | None = None

    def save(self) -> None:
        trainer = self.trainer
        policies = trainer.policy_files()  # first, as it refuses weights that are not finite
        trainer.logged = self.folder.write_checkpoint(trainer.state(), self.rows, trainer.logged)
        self.folder.write_policies(policies)
        self._events = self._events or EventLog(self.folder.tensorboard)
        self._events.write([*self._earlier, *self.rows], self._started)
        self._earlier, self.rows, self.saved_at = [], [], time.monotonic()

    def close(self) -> None:
        if self._events:
            self._events.close()


def run(trainer: Trainer, folder: RunFolder, callbacks: Sequence[Callback], progress: bool) -> None:
    """Train until an iteration ends past the budget, or finishes; then write the summary."""
    with (
        closing(_Recorder(trainer, folder)) as recorder,
        _deferred_interrupts() as interrupted,
        progress_bar(trainer.config.algorithm, progress) as show,
    ):
        start, wanted = time.monotonic() - trainer.seconds, True
        while wanted and trainer.budget_spent < 1 and not interrupted.is_set():
            metrics = portable(trainer.iterate())
            trainer.seconds = time.monotonic() - start
            row = {
                "iteration": trainer.iteration,
                "steps": trainer.steps,
                "seconds": trainer.seconds,
                **metrics,
            }
            recorder.rows.append(row)
            show(trainer.budget_spent, row)
            try:
                answers = [callback(dict(row)) for callback in callbacks]
            except Exception:
                recorder.save()
                raise
            wanted = all(answer is None or answer for answer in answers)
            if time.monotonic() - recorder.saved_at >= CHECKPOINT_SECONDS:
                recorder.save()
        recorder.save()
    if interrupted.is_set():
        raise KeyboardInterrupt
    summary = trainer.summarise()
    folder.write_policies(trainer.policy_files(summary["policy"]))
    write_json(folder.summary, summary)
