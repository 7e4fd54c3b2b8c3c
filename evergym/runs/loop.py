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


def train_to_budget(
    trainer: Trainer, folder: RunFolder, callbacks: Sequence[Callback], progress: bool
) -> None:
    """Train until the budget is spent or a callback ends the run, and then write the summary.

    After Ctrl-C or SIGTERM it finishes the iteration, saves a checkpoint and raises
    KeyboardInterrupt.

    Args:
        trainer: The algorithm, new or restored.
        folder: The run's folder, which the caller has locked.
        callbacks: Functions to call with each iteration's metrics.
        progress: Whether to show a progress bar.
    """
    with (
        closing(Checkpointer(trainer, folder)) as recorder,
        _deferred_interrupts() as interrupted,
        progress_bar(trainer.config.algorithm, progress) as show_progress,
    ):
        started_at = time.monotonic() - trainer.seconds
        should_continue = True
        while should_continue and trainer.budget_spent < 1 and not interrupted.is_set():
            metrics = portable(trainer.iterate())
            trainer.seconds = time.monotonic() - started_at
            row = {
                "iteration": trainer.iteration,
                "steps": trainer.steps,
                "seconds": trainer.seconds,
                **metrics,
            }
            recorder.rows.append(row)
            show_progress(trainer.budget_spent, row)
            try:
                answers = [callback(dict(row)) for callback in callbacks]
            except Exception:
                recorder.save()  # a bug in a callback should not cost the training so far
                raise
            should_continue = all(answer is None or answer for answer in answers)
            if time.monotonic() - recorder.saved_at >= CHECKPOINT_SECONDS:
                recorder.save()
        recorder.save()
    if interrupted.is_set():
        raise KeyboardInterrupt

    summary = trainer.summarise()
    folder.write_policies(trainer.policy_files(summary["policy"]))
    write_json(folder.summary, summary)


class Checkpointer:
    """Holds metrics until the next checkpoint, then writes in an order that survives a kill."""

    def __init__(self, trainer: Trainer, folder: RunFolder) -> None:
        self.trainer = trainer
        self.folder = folder
        self.rows: list[dict[str, Any]] = []
        self.saved_at = time.monotonic()
        self._start_time = time.time() - trainer.seconds
        # The event log starts afresh, so it needs the rows from before a resume too.
        self._earlier_rows = folder.read_metrics(trainer.logged_bytes)
        self._event_log: EventLog | None = None

    def save(self) -> None:
        """Write the metrics, the checkpoint, the policies and the TensorBoard events."""
        trainer = self.trainer
        # Building the policies refuses weights that are not finite. That comes before any write,
        # so that an algorithm that has diverged never replaces the last good checkpoint.
        policy_files = trainer.policy_files()
        trainer.logged_bytes = self.folder.write_checkpoint(
            trainer.state(), self.rows, trainer.logged_bytes
        )
        self.folder.write_policies(policy_files)
        if self._event_log is None:
            self._event_log = EventLog(self.folder.tensorboard)
        self._event_log.write([*self._earlier_rows, *self.rows], self._start_time)
        self._earlier_rows = []
        self.rows = []
        self.saved_at = time.monotonic()

    def close(self) -> None:
        """Close the TensorBoard log."""
        if self._event_log is not None:
            self._event_log.close()


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Yield an event that the first Ctrl-C or SIGTERM sets. The second interrupts at once."""
    interrupted = threading.Event()

    def handle_signal(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                # The earlier handler is None if it was not set from Python.
                earlier_handler = signal.signal(signal_number, handle_signal) or signal.SIG_DFL
                cleanup.callback(signal.signal, signal_number, earlier_handler)
        yield interrupted
