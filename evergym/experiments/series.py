"""Several runs in one folder, which go on where they stopped when asked for again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evergym import api
from evergym.core.errors import EvergymError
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
        text = configure(algorithm, env, None, settings).to_toml()
        if not folder.config.exists():
            folder.check_unused()
        elif folder.config.read_bytes() != text:
            raise EvergymError(
                f"{folder.path} holds a run with other settings; choose another folder"
            )
    return {
        name: api.resume(folders[name].path, **running)
        if folders[name].config.exists()
        else api.train(algorithm, env, folders[name].path, **running, **settings)
        for name, (algorithm, env, settings) in plans.items()
    }
