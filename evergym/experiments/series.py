"""Several runs in one folder, which go on where they stopped when asked for again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evergym import api
from evergym.runs.configure import configure
from evergym.runs.folder import RunFolder
from evergym.runs.saved import Run


class Plan(NamedTuple):
    """What one run of a series trains, and with which settings."""

    algorithm: str
    env: str
    settings: Mapping[str, Any]


def train_series(parent: Path, plans: Mapping[str, Plan], **arguments: Any) -> dict[str, Run]:
    """Train or resume a run for each plan, and return the runs by name.

    Every plan and folder is checked before the first run starts.

    Args:
        parent: The folder of the series.
        plans: The plan of each run, by the name of its folder.
        **arguments: Arguments that `train` and `resume` share, such as `threads`.
    """
    folders = {name: RunFolder(parent / name) for name in plans}
    for name, plan in plans.items():
        config = configure(plan.algorithm, plan.env, None, plan.settings)
        folders[name].check_unused_or_same(config)
    for name, plan in plans.items():
        folder = folders[name]
        if folder.holds_run():
            api.resume(folder.path, **arguments)
        else:
            api.train(plan.algorithm, plan.env, folder.path, **arguments, **plan.settings)
    return {name: Run(folder.path) for name, folder in folders.items()}
