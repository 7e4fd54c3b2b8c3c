"""Training, as users call it: a run from its settings to its report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.runs.configure import configure
from evergym.runs.folder import RunFolder, unused_folder
from evergym.runs.loop import Callback, train_to_budget
from evergym.runs.outputs import check_outside_runs
from evergym.runs.resuming import amend_run, amend_seeds, find_seed_folders, restore_trainer
from evergym.runs.saved import Run
from evergym.runs.trainer import Trainer

DEMO_MINUTES = 8  # leaves time to install, compile and report within ten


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
    """Train an algorithm on an environment, in a new run folder.

    The run stops after the first iteration that passes its budget. Ctrl-C saves a checkpoint, from
    which `resume` goes on.

    Args:
        algorithm: The algorithm's name, such as "ppo" or "poet". `evergym list` shows them all.
        env: One of evergym's ids, with or without "evergym/", or any other Gymnasium id. For an id
            that needs an import, write "module:id".
        out: The run's folder, which must not hold a run. By default, a new one under runs/.
        config: A TOML file of settings, such as another run's config.toml. It overrides the preset.
        threads: The number of threads. By default, one for each core.
        callbacks: Functions that get each iteration's metrics, and end the run by returning False.
        progress: Whether to show a progress bar.
        report: Whether to write report.html at the end.
        **settings: Settings by name, which override `config`. The run's are `seed`, the budget in
            `minutes` or `steps` (10 minutes by default), `preset`, `max_episode_steps`, `wrap`,
            `start_from`, `hide`, `eval_every` and `eval_episodes`. The rest are the algorithm's,
            the environment's options and the task's fields, which may also be given in dicts as
            `settings`, `options` and `task`. `evergym train ALGORITHM ENV --help` lists them all.

    Returns:
        The finished run.
    """
    config_file = Path(config).expanduser() if config else None
    run_config = configure(algorithm, env, config_file, settings)
    folder = RunFolder(out or _default_folder(algorithm, run_config.env))

    # Whatever can be refused is refused before anything is written.
    folder.check_unused()
    check_outside_runs(folder.path)
    run_config.to_toml()
    trainer = Trainer(run_config, threads)

    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        folder.create(run_config)
        return _finish_run(trainer, folder, callbacks, progress, report)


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
    """Train once for each seed, one run after another, and compare the runs.

    Called again with the same folder and settings, it goes on where it stopped, as `resume` does.

    Args:
        algorithm: The algorithm's name.
        env: The environment's id.
        out: The folder that gets a run seed-N for each seed. With None, a new one under runs/.
        seeds: The seeds, which must all differ.
        config: A TOML file of settings.
        threads: The number of threads. By default, one for each core.
        callbacks: Functions that get each iteration's metrics, and end that seed's run by
            returning False.
        progress: Whether to show a progress bar.
        report: Whether to write each run's report.html, and comparison.html in `out`.
        **settings: The settings of `train`, apart from `seed`. The budget is that of each run.

    Returns:
        The runs, in the order of `seeds`.
    """
    if "seed" in settings or not seeds or len(set(seeds)) < len(seeds):
        raise EvergymError("give one seed, or a list of different seeds, and not both")
    parent = Path(out or _default_folder(algorithm, env)).expanduser()
    if RunFolder(parent).holds_run():
        raise EvergymError(f"{parent} already holds a single run; choose another folder")
    check_outside_runs(parent)
    config_file = Path(config).expanduser() if config else None
    folders = [RunFolder(parent / f"seed-{seed}") for seed in seeds]
    run_configs = [
        configure(algorithm, env, config_file, settings | {"seed": seed}) for seed in seeds
    ]

    # Whatever can be refused is refused before anything is written.
    for folder, run_config in zip(folders, run_configs, strict=True):
        folder.check_unused_or_same(run_config)
    run_configs[0].to_toml()
    Trainer(run_configs[0], threads)

    # Every seed gets its folder now, so that `resume` knows of those that have not begun.
    for folder, run_config in zip(folders, run_configs, strict=True):
        if not folder.holds_run():
            folder.path.mkdir(parents=True, exist_ok=True)
            with folder.locked():
                folder.create(run_config)
    return _finish_seeds(parent, folders, threads, callbacks, progress, report)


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
    """Go on training a run from its last checkpoint.

    A new budget replaces the whole of the old one, and is saved with the run.

    Args:
        run: A run or its folder; or the folder of `train_seeds`, to finish every seed.
        minutes: A new budget of time. It is the total, with the minutes already spent.
        steps: A new budget of environment steps. It is the total, with the steps already taken.
        device: A torch device to move to, for an algorithm that takes one.
        threads: The number of threads. By default, one for each core.
        callbacks: Functions that get each iteration's metrics, and end the run by returning False.
        progress: Whether to show a progress bar.
        report: Whether to write report.html at the end.

    Returns:
        The finished run or, for the folder of `train_seeds`, a list of its runs.
    """
    folder = RunFolder(run)
    seed_folders = find_seed_folders(folder)
    if seed_folders:
        if minutes is not None or steps is not None or device is not None:
            amend_seeds(seed_folders, minutes, steps, device, threads)
        return _finish_seeds(folder.path, seed_folders, threads, callbacks, progress, report)

    folder.read_config()  # refuses a folder that holds no run, before it gets a lock file
    with folder.locked():
        trainer = amend_run(folder, minutes, steps, device, threads)
        return _finish_run(trainer, folder, callbacks, progress, report)


def demo(out: str | Path | None = None, **arguments: Any) -> Run:
    """Train POET on the bipedal walker for 8 minutes, and write a report.

    Args:
        out: The run's folder. By default runs/demo or, if that exists, runs/demo-2 and so on.
        **arguments: The keyword arguments of `train`: `config`, `threads`, `callbacks`, `progress`,
            `report` and any settings. `minutes` or `steps` replaces the budget.

    Returns:
        The finished run.
    """
    if "minutes" not in arguments and "steps" not in arguments:
        arguments["minutes"] = DEMO_MINUTES
    return train("poet", "evergym/BipedalWalker-v0", out or unused_folder("demo"), **arguments)


def _default_folder(algorithm: str, env: str) -> Path:
    """Return a new folder that is named for the algorithm and the id, as runs/ppo-Hexapod-v0."""
    without_module = env.rpartition(":")[2]
    without_namespace = without_module.rpartition("/")[2]
    return unused_folder(f"{algorithm}-{without_namespace}")


def _finish_run(
    trainer: Trainer, folder: RunFolder, callbacks: Sequence[Callback], progress: bool, report: bool
) -> Run:
    """Train a run whose folder is locked to its end, and write its report."""
    with _suggesting_resume(folder.path):
        train_to_budget(trainer, folder, callbacks, progress)
        if report:
            _write_report(folder.path)
    return Run(folder.path)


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
    with _suggesting_resume(parent):
        for folder in folders:
            with folder.locked():
                run = Run(folder.path)
                trainer = restore_trainer(folder, run.config, threads)
                has_ended = trainer.budget_spent >= 1 and bool(run.written_summary())
                if not has_ended:
                    train_to_budget(trainer, folder, callbacks, progress)
                has_current_report = has_ended and folder.report.exists()
                if report and not has_current_report:
                    _write_report(folder.path)
        if report:
            _write_report(*paths, out=parent / "comparison.html")
    return [Run(path) for path in paths]


def _write_report(*runs: Path, out: Path | None = None) -> None:
    from evergym.reports.report import report  # slow to import, and many runs need none

    report(*runs, out=out)


@contextmanager
def _suggesting_resume(path: Path) -> Iterator[None]:
    """Add the command that resumes `path` to an interrupt, or to a failed write."""
    advice = f'to go on, run: evergym resume "{path}"'
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped; {advice}") from None
    except OSError as error:
        error.add_note(f"the last checkpoint is whole; {advice}")
        raise
