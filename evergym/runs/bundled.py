"""The trained policies that come with a package, opened by their id as a run is by its folder."""

from os import PathLike
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError
from evergym.core.family import BUNDLED
from evergym.core.strategy import Strategy
from evergym.policies.files import find_policies
from evergym.policies.frozen import Frozen
from evergym.policies.policy import Policy
from evergym.registry import plugins
from evergym.registry.environments import default_task, variant
from evergym.runs.config import RunConfig
from evergym.runs.saved import Run


class Bundled(Run):
    """It has policies and an environment, and no folder or history."""

    def __init__(self, env_id: str) -> None:
        parts: dict[str, Any] = {
            "options": dict(variant(env_id).bundle_options),
            "task": dict(default_task(env_id)),
        }
        self.config = RunConfig(algorithm=BUNDLED, env=env_id, settings={}, **parts)
        if not (bundle := self.config.environment().bundle):
            raise EvergymError(f"{env_id} comes with no trained policy; train one")
        self.path = bundle

    def _policy_file(self, name: str) -> Path:
        return find_policies(f"{BUNDLED}:{name}", "policy", self.path)[0]

    def _task_of(self, policy: str) -> Any:
        return self.config.task

    def strategies(self, policy: str = "default", *_: Any, **__: Any) -> dict[str, Strategy]:
        return {"none": Frozen(self.policy(policy))}


def open_run(name: str | PathLike[str]) -> Run:
    """A run folder or, where there is none of that name, an id."""
    ids = [own for own in plugins.families() if str(name) in (own, own.removeprefix("evergym/"))]
    return Bundled(ids[0]) if ids and not Path(name).exists() else Run(name)


def load_policy(path: str | PathLike[str], name: str = "default") -> Policy:
    """A policy by name, from a run folder or from those bundled with an id; or a policy file."""
    file = Path(path).expanduser()
    return Policy.load(file) if file.is_file() else open_run(path).policy(name)
