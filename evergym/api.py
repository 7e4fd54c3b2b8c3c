"""Training, as users call it: a run from its settings to its report."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.runs import loop
from evergym.runs.config import configure
from evergym.runs.folder import RunFolder
from evergym.runs.loop import Callback
from evergym.runs.saved import Run
from evergym.runs.trainer import Trainer

DEMO_MINUTES = 8  # leaves time to install, compile and report within ten


def unused_folder(name: str) -> Path:
    """runs/NAME or, if that exists, runs/NAME-2 and so on."""
    paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _run(
    trainer: Trainer, folder: RunFolder, callbacks: Sequence[Callback], progress: bool, report: bool
) -> Run:
    cure = f'to go on, run: evergym resume "{folder.path}"'
    try:
        loop.run(trainer, folder, callbacks, progress)
        if report:
            from evergym.analysis import report as reporting

            reporting.report(folder.path)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped; {cure}") from None
    except OSError as error:
        error.add_note(f"the last checkpoint is whole; {cure}")
        raise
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
    # Whatever can be refused is refused before anything is written.
    text, trainer = checked.to_toml(), Trainer(checked, threads)
    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        folder.create(text)
        return _run(trainer, folder, callbacks, progress, report)


def train_seeds(
    algorithm: str, env: str, out: str | Path | None, seeds: Sequence[int], **arguments: Any
) -> list[Run]:
    """`train` once for each seed, in out/seed-N, and compare the runs in out/comparison.html."""
    if "seed" in arguments or not seeds or len(set(seeds)) < len(seeds):
        raise EvergymError("give one seed, or a list of different seeds, and not both")
    parent = Path(out or unused_folder(f"{algorithm}-{env.rpartition('/')[2]}")).expanduser()
    for seed in seeds:
        RunFolder(parent / f"seed-{seed}").check_unused()
    runs = [
        train(algorithm, env, parent / f"seed-{seed}", seed=seed, **arguments) for seed in seeds
    ]
    if arguments.get("report", True):
        from evergym.analysis import report as reporting

        reporting.report(*runs, out=parent / "comparison.html")
    return runs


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
) -> Run:
    """Go on from a run's last checkpoint. `minutes` and `steps` give a new total budget.

    `device` moves a run that has one.
    """
    saved = Run(run)
    folder, config = saved.folder, saved.config
    if minutes is not None or steps is not None:
        config = config.replace(minutes=minutes, steps=steps)
    if device is not None:
        if "device" not in config.settings:
            raise EvergymError(f"{config.algorithm} runs only on the CPU, and takes no device")
        config = config.replace(settings=config.settings | {"device": device})
    with folder.locked():
        trainer = Trainer(config, threads, folder.read_checkpoint())
        if config != saved.config:
            if trainer.algorithm.finished:
                raise EvergymError("the run has solved its task; there is nothing left to train")
            if trainer.budget_spent >= 1:
                used = f"{trainer.steps:,} steps in {trainer.seconds / 60:.2f} minutes"
                raise EvergymError(f"the run has already taken {used}; the budget is the new total")
            folder.read_metrics(trainer.logged)  # refuse a damaged run before changing it
            folder.write_config(config.to_toml())
        return _run(trainer, folder, callbacks, progress, report)


def demo(out: str | Path | None = None, **arguments: Any) -> Run:
    """POET on the walker, ending in a report. It takes the arguments of `train`."""
    if not arguments.keys() & {"minutes", "steps"}:
        arguments["minutes"] = DEMO_MINUTES
    return train("poet", "evergym/BipedalWalker-v0", out or unused_folder("demo"), **arguments)
