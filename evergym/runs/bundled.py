"""The trained policies that come with a package, opened by their id as a run is by its folder."""

from os import PathLike
from pathlib import Path
from typing import Any, override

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


class BundledRun(Run):
    """Presents an id's bundled policies as a run. It has no folder, metrics or summary."""

    def __init__(self, env_id: str) -> None:
        fields: dict[str, Any] = {
            "algorithm": BUNDLED,
            "env": env_id,
            "settings": {},
            "options": dict(variant(env_id).bundle_options),
            "task": dict(default_task(env_id)),
        }
        self.config = RunConfig(**fields)
        bundle = self.config.environment().bundle
        if not bundle:
            raise EvergymError(f"{env_id} comes with no trained policy; train one")
        self.path = bundle

    @override
    def _policy_file(self, name: str) -> Path:
        return find_policies(f"{BUNDLED}:{name}", "policy", self.path)[0]

    @override
    def _task_of(self, policy: str) -> Any:
        return self.config.task

    @override
    def strategies(self, policy: str = "default", *_: Any, **__: Any) -> dict[str, Strategy]:
        return {"none": Frozen(self.policy(policy))}


def open_run(name: str | PathLike[str]) -> Run:
    """Open a run folder or, if there is none of that name, the bundled policies of an id."""
    for env_id in plugins.families():
        is_named = str(name) in (env_id, env_id.removeprefix("evergym/"))
        if is_named and not Path(name).exists():
            return BundledRun(env_id)
    return Run(name)


def load_policy(path: str | PathLike[str], name: str = "default") -> Policy:
    """Load a trained policy.

    Args:
        path: A run folder, a policy file, or an id that comes with trained policies.
        name: Which of the run's or the id's policies to load. A file holds only one.
    """
    file = Path(path).expanduser()
    if file.is_file():
        return Policy.load(file)
    return open_run(path).policy(name)
