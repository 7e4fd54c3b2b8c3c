"""Training, as users call it: a run from its settings to its report."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.runs import loop
from evergym.runs.config import RunConfig, configure
from evergym.runs.folder import RunFolder
from evergym.runs.loop import Callback
from evergym.runs.outputs import check_outside_runs
from evergym.runs.saved import Run
from evergym.runs.trainer import Trainer

DEMO_MINUTES = 8  # leaves time to install, compile and report within ten


def unused_folder(name: str) -> Path:
    """runs/NAME or, if that exists, runs/NAME-2 and so on."""
    paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


class _NothingToTrainError(EvergymError):
    """A run is refused a new budget or device, since it would take no further step."""


@contextmanager
def _naming_the_way_on(path: Path) -> Iterator[None]:
    """Add the command that resumes `path` to an interrupt, or to a failed write."""
    cure = f'to go on, run: evergym resume "{path}"'
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped; {cure}") from None
    except OSError as error:
        error.add_note(f"the last checkpoint is whole; {cure}")
        raise


def _report(*runs: Path, out: Path | None = None) -> None:
    from evergym.reports.report import report

    report(*runs, out=out)


def _run(
    trainer: Trainer, folder: RunFolder, callbacks: Sequence[Callback], progress: bool, report: bool
) -> Run:
    with _naming_the_way_on(folder.path):
        loop.run(trainer, folder, callbacks, progress)
        if report:
            _report(folder.path)
    return Run(folder.path)


def train(
    algorithm: str,
    env: str,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    threads: int | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = True,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Train in a new run folder: `out`, or by default a fresh one under runs/.

    `settings` are the run's (`seed`, `minutes`, `steps`, `preset`...), the algorithm's, the
    environment's options and the task's fields, by name. They override the TOML file `config`,
    which overrides the preset. Each callback gets every iteration's metrics, and ends the run
    by returning False.
    """
    checked = configure(algorithm, env, Path(config).expanduser() if config else None, settings)
    folder = RunFolder(out or unused_folder(f"{algorithm}-{checked.env.rpartition('/')[2]}"))
    folder.check_unused()
    check_outside_runs(folder.path)
    # Whatever can be refused is refused before anything is written.
    checked.to_toml()
    trainer = Trainer(checked, threads)
    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        folder.create(checked)
        return _run(trainer, folder, callbacks, progress, report)


def train_seeds(
    algorithm: str,
    env: str,
    out: str | Path | None,
    seeds: Sequence[int],
    *,
    config: str | Path | None = None,
    threads: int | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = True,
    report: bool = True,
    **settings: Any,
) -> list[Run]:
    """`train` once for each seed, in out/seed-N, and compare the runs in out/comparison.html.

    Called again with the same folder and settings, it goes on where it stopped, as `resume` does.
    """
    if "seed" in settings or not seeds or len(set(seeds)) < len(seeds):
        raise EvergymError("give one seed, or a list of different seeds, and not both")
    name = env.rpartition(":")[2].rpartition("/")[2]
    parent = Path(out or unused_folder(f"{algorithm}-{name}")).expanduser()
    if RunFolder(parent).holds_run():
        raise EvergymError(f"{parent} already holds a single run; choose another folder")
    check_outside_runs(parent)
    file = Path(config).expanduser() if config else None
    folders = [RunFolder(parent / f"seed-{seed}") for seed in seeds]
    configs = [configure(algorithm, env, file, settings | {"seed": seed}) for seed in seeds]
    for folder, checked in zip(folders, configs, strict=True):
        folder.check_unused_or_same(checked)
    # Whatever can be refused is refused before anything is written.
    configs[0].to_toml()
    Trainer(configs[0], threads)
    # Every seed gets its folder now, so that `resume` knows of those that have not begun.
    for folder, checked in zip(folders, configs, strict=True):
        if not folder.holds_run():
            folder.path.mkdir(parents=True, exist_ok=True)
            with folder.locked():
                folder.create(checked)
    return _finish_seeds(parent, folders, threads, callbacks, progress, report)


def _finish_seeds(
    parent: Path,
    folders: Sequence[RunFolder],
    threads: int | None,
    callbacks: Sequence[Callback],
    progress: bool,
    report: bool,
) -> list[Run]:
    """Train each run that has not ended, and compare them all."""
    paths = [folder.path for folder in folders]
    with _naming_the_way_on(parent):
        for folder in folders:
            with folder.locked():
                saved = Run(folder.path)
                trainer = _restored(folder, saved.config, threads)
                has_ended = trainer.budget_spent >= 1 and saved.written_summary()
                if not has_ended:
                    loop.run(trainer, folder, callbacks, progress)
                if report and not (has_ended and folder.report.exists()):
                    _report(folder.path)
        if report:
            _report(*paths, out=parent / "comparison.html")
    return [Run(path) for path in paths]


def _seed_folders(parent: RunFolder) -> list[RunFolder]:
    """The runs that `train_seeds` made in a folder, in order of their seeds."""
    if parent.holds_run():
        return []
    folders = {
        int(match[1]): RunFolder(path)
        for path in parent.path.glob("seed-*")
        if (match := re.fullmatch(r"seed-(\d+)", path.name))
    }
    return [folders[seed] for seed in sorted(folders) if folders[seed].holds_run()]


def _restored(folder: RunFolder, config: RunConfig, threads: int | None) -> Trainer:
    config.check_registered()
    try:
        config.completed()
    except EvergymError as error:
        raise EvergymError(f"{folder.config}: {error}") from None
    return Trainer(config, threads, folder.read_checkpoint())


def _amended(
    folder: RunFolder,
    minutes: float | None,
    steps: int | None,
    device: str | None,
    threads: int | None,
) -> Trainer:
    """Restore a run whose folder is locked, and save its new budget or device if it has one."""
    config = saved = folder.read_config()
    if minutes is not None or steps is not None:
        config = config.replace(minutes=minutes, steps=steps)
    if device is not None:
        if "device" not in config.settings:
            raise EvergymError(f"{config.algorithm} runs only on the CPU, and takes no device")
        config = config.replace(settings=config.settings | {"device": device})
    trainer = _restored(folder, config, threads)
    if config != saved:
        if trainer.algorithm.finished:
            raise _NothingToTrainError(
                "the run has solved its task; there is nothing left to train"
            )
        if trainer.budget_spent >= 1:
            used = f"{trainer.steps:,} steps in {trainer.seconds / 60:.2f} minutes"
            raise _NothingToTrainError(
                f"the run has already taken {used}; the budget is the new total"
            )
        folder.read_metrics(trainer.logged)  # refuse a damaged run before changing it
        folder.write_config(config.to_toml())
    return trainer


def resume(
    run: str | PathLike[str],
    *,
    minutes: float | None = None,
    steps: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = True,
    report: bool = True,
) -> Run | list[Run]:
    """Go on from a run's last checkpoint. `minutes` and `steps` give a new total budget.

    `device` moves a run that has one. Given the folder of `train_seeds`, it finishes every seed,
    and returns a list of their runs.
    """
    folder = RunFolder(run)
    if not (seeds := _seed_folders(folder)):
        folder.read_config()  # a folder that holds no run gets no lock file
        with folder.locked():
            trainer = _amended(folder, minutes, steps, device, threads)
            return _run(trainer, folder, callbacks, progress, report)
    if (minutes, steps, device) != (None, None, None):
        refusals = []
        for seed in seeds:
            try:
                with seed.locked():
                    _amended(seed, minutes, steps, device, threads)
            except _NothingToTrainError as error:
                refusals.append(error)
        if len(refusals) == len(seeds):
            raise refusals[0]
    return _finish_seeds(folder.path, seeds, threads, callbacks, progress, report)


def demo(out: str | Path | None = None, **arguments: Any) -> Run:
    """POET on the walker, ending in a report. It takes the arguments of `train`."""
    if not arguments.keys() & {"minutes", "steps"}:
        arguments["minutes"] = DEMO_MINUTES
    return train("poet", "evergym/BipedalWalker-v0", out or unused_folder("demo"), **arguments)
