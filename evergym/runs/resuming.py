"""Restores runs from their folders to train on, with a new budget or device if one is given."""

import re
from collections.abc import Sequence

from evergym.core.errors import EvergymError
from evergym.runs.config import RunConfig
from evergym.runs.folder import RunFolder
from evergym.runs.trainer import Trainer


class _NothingToTrainError(EvergymError):
    """A run is refused a new budget or device, since it would take no further step."""


def find_seed_folders(parent: RunFolder) -> list[RunFolder]:
    """Return the runs that `train_seeds` made in a folder, in order of their seeds."""
    if parent.holds_run():
        return []
    folders = {}
    for path in parent.path.glob("seed-*"):
        if match := re.fullmatch(r"seed-(\d+)", path.name):
            folders[int(match[1])] = RunFolder(path)
    return [folders[seed] for seed in sorted(folders) if folders[seed].holds_run()]


def restore_trainer(folder: RunFolder, config: RunConfig, threads: int | None) -> Trainer:
    """Build a run's trainer at its last checkpoint, or at the start if it has none."""
    config.check_registered()
    try:
        config.completed()
    except EvergymError as error:
        raise EvergymError(f"{folder.config}: {error}") from None
    return Trainer(config, threads, folder.read_checkpoint())


def amend_run(
    folder: RunFolder,
    minutes: float | None,
    steps: int | None,
    device: str | None,
    threads: int | None,
) -> Trainer:
    """Restore a run whose folder is locked, and save its new budget or device if it has one."""
    saved_config = folder.read_config()
    config = saved_config
    if minutes is not None or steps is not None:
        config = config.replace(minutes=minutes, steps=steps)
    if device is not None:
        if "device" not in config.settings:
            raise EvergymError(f"{config.algorithm} runs only on the CPU, and takes no device")
        config = config.replace(settings=config.settings | {"device": device})
    trainer = restore_trainer(folder, config, threads)
    if config == saved_config:
        return trainer

    if trainer.algorithm.finished:
        raise _NothingToTrainError("the run has solved its task; there is nothing left to train")
    if trainer.budget_spent >= 1:
        used = f"{trainer.steps:,} steps in {trainer.seconds / 60:.2f} minutes"
        raise _NothingToTrainError(f"the run has already taken {used}; the budget is the new total")
    folder.read_metrics(trainer.logged_bytes)  # refuses a damaged run before it is changed
    folder.write_config(config.to_toml())
    return trainer


def amend_seeds(
    folders: Sequence[RunFolder],
    minutes: float | None,
    steps: int | None,
    device: str | None,
    threads: int | None,
) -> None:
    """Give each seed's run a new budget or device, and refuse only if none would train on."""
    refusals = []
    for folder in folders:
        try:
            with folder.locked():
                amend_run(folder, minutes, steps, device, threads)
        except _NothingToTrainError as error:
            refusals.append(error)
    if len(refusals) == len(folders):
        raise refusals[0]
