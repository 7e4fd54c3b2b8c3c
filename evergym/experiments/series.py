"""Several runs in one folder, which go on where they stopped when asked for again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evergym import api
from evergym.runs.config import configure
from evergym.runs.folder import RunFolder
from evergym.runs.saved import Run


class Plan(NamedTuple):
    algorithm: str
    env: str
    settings: Mapping[str, Any]


def train_series(parent: Path, plans: Mapping[str, Plan], **running: Any) -> dict[str, Run]:
    """`running` are the arguments that `train` and `resume` share."""
    folders = {name: RunFolder(parent / name) for name in plans}
    for (algorithm, env, settings), folder in zip(plans.values(), folders.values(), strict=True):
        folder.check_unused_or_same(configure(algorithm, env, None, settings))
    for (algorithm, env, settings), folder in zip(plans.values(), folders.values(), strict=True):
        if folder.holds_run():
            api.resume(folder.path, **running)
        else:
            api.train(algorithm, env, folder.path, **running, **settings)
    return {name: Run(folder.path) for name, folder in folders.items()}
