"""A run's complete configuration, as a value and as the text of its config.toml.

`configure.py` builds one from a preset, a file and the caller's settings.
"""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import gymnasium as gym
import tomli_w
from pydantic import BeforeValidator, Field

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Seed, Settings
from evergym.core.task import Task
from evergym.registry import environments, plugins
from evergym.registry.wrapper_specs import WrapperSpec
from evergym.storage.config_files import to_toml_value

if TYPE_CHECKING:
    from evergym.core.algorithm import Algorithm

DEFAULT_MINUTES = 10

# The step limit of an id that has none, since an episode must end to be scored.
_FALLBACK_STEP_LIMIT = 10_000

# A config's tables: the algorithm's settings, the environment's options and the task's fields.
_TABLES = ("settings", "options", "task")

type Tables = dict[str, dict[str, Any]]
"""Settings by table and then by name. The table "run" holds those of `RunSettings`."""


def listed_wrappers(wrap: Any) -> Any:
    """Make a list of one wrapper. None and "none" stand for no wrappers."""
    if not wrap or wrap in ("none", ["none"], ("none",)):
        return []
    if isinstance(wrap, str) or callable(wrap):
        return [wrap]
    return wrap


def _wrappers_as_text(wrap: Any) -> Any:
    """Write each wrapper as the text that a config file holds."""
    wrappers = listed_wrappers(wrap)
    if not isinstance(wrappers, list | tuple):
        return wrap  # pydantic refuses it
    texts = []
    for wrapper in wrappers:
        if isinstance(wrapper, WrapperSpec):
            texts.append(repr(wrapper))
        elif callable(wrapper):
            raise ValueError("a run saves its wrappers by name, so install this one as a plugin")
        else:
            texts.append(wrapper)
    return texts


class RunSettings(Settings):
    """The settings that every run takes, whatever its algorithm and environment."""

    seed: Seed = Field(0, description="the seed of the whole run")
    minutes: float | None = Field(
        None, gt=0, description="the minutes to train for; 10 if no budget is given"
    )
    steps: int | None = Field(None, gt=0, description="the environment steps to train for")
    preset: str = Field(
        "default",
        description="the name of a preset of the algorithm's settings, such as 'paper', or 'none'",
    )
    max_episode_steps: int | None = Field(
        None, gt=0, description="the step limit of an episode; by default, the id's limit"
    )
    wrap: Annotated[tuple[str, ...], BeforeValidator(_wrappers_as_text)] = Field(
        (), description="the wrappers, innermost first: names, or as in 'noisy-tv(size=64)'"
    )
    start_from: str | None = Field(
        None, description="a run or a policy file, whose weights the learner begins with"
    )
    hide: float = Field(
        0,
        ge=0,
        lt=1,
        description="move each physical constant of the task at random, by up to this share",
    )
    eval_every: int = Field(
        25, ge=0, description="the iterations between evaluations; 0 for no evaluations"
    )
    eval_episodes: int = Field(16, ge=1, le=100_000, description="the episodes in each evaluation")


class Origin(Settings):
    """How a run was asked for, where its settings do not show that. The manifest holds it."""

    module: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    """The module of a `module:id`. It is named in messages, and is never imported."""

    hide: float = 0
    """The `hide` that was given. The config holds 0 in its place, and the moved constants."""

    constants: dict[str, float] = Field(default_factory=dict)
    """The task's constants before `hide` moved them."""


class RunConfig(RunSettings):
    """Everything that is needed to repeat a run.

    `max_episode_steps` is None unless the caller, a file or a preset gave one.

    Attributes:
        algorithm: The algorithm's name.
        env: The environment's full id.
        settings: The algorithm's settings.
        options: The environment's options.
        task: The fields of the task.
        origin: How the run was asked for.
    """

    algorithm: str
    env: str = Field(pattern="^[^:]*$")  # with a colon, Gymnasium would import a module
    settings: dict[str, Any]
    options: dict[str, Any]
    task: dict[str, Any]
    origin: Origin = Field(default_factory=Origin)

    def check_registered(self) -> None:
        """Refuse another package's id whose module has not been imported, and say what to do."""
        if self.env in gym.registry or self.env.startswith("evergym/"):
            return
        module = self.origin.module or "MODULE"
        source = f"`import {module}`" if self.origin.module else "importing its module"
        raise EvergymError(
            f"the run's environment {self.env} is registered by {source}, and a run never imports "
            f"anything: give eval or watch --env {module}:{self.env}, or in Python import it "
            f"first, as in python -c \"import {module}, evergym; evergym.resume('DIR')\""
        )

    def environment(
        self, task: Task | Mapping[str, Any] | None = None, **options: Any
    ) -> Environment:
        """Return the run's environment.

        Args:
            task: Another task, or changes to the fields of the run's.
            **options: Changes to the run's options.
        """
        self.check_registered()
        env_id = environments.full_id(self.env)
        task = environments.task_type(env_id)(**self.task).updated(task)
        step_limit = self.max_episode_steps
        if step_limit is None and gym.spec(env_id).max_episode_steps is None:
            step_limit = _FALLBACK_STEP_LIMIT
        options = self.options | options
        return environments.environment(env_id, task, step_limit, self.wrap, **options)

    def without_default_limit(self) -> Self:
        """Drop a step limit that is the id's, and that the run would have had anyway."""
        if self.env not in gym.registry:
            return self
        default_limit = gym.spec(self.env).max_episode_steps or _FALLBACK_STEP_LIMIT
        if self.max_episode_steps != default_limit:
            return self
        without_limit = self.replace(max_episode_steps=None)
        # A task that sets a longer episode raises the default.
        actual_limit = without_limit.replace(wrap=()).environment().max_steps
        return without_limit if actual_limit == self.max_episode_steps else self

    def fingerprint(self) -> str:
        """Return text that is equal for equal settings, whatever their order."""
        return json.dumps(self.model_dump(exclude={"preset"}), sort_keys=True, default=repr)

    def completed(self) -> Self:
        """Check each table against its class, and fill in the defaults."""
        models = settings_types(self.algorithm, self.env)
        tables = {}
        for table in _TABLES:
            if table in models:
                tables[table] = dict(models[table](**getattr(self, table)))
        return self.replace(**tables)

    def to_toml(self) -> bytes:
        """Return the text of config.toml.

        Every setting is written out, so no later change to a preset can alter the run.
        """
        document: dict[str, Any] = {"algorithm": self.algorithm, "env": self.env}
        for name in RunSettings.model_fields:
            value = getattr(self, name)
            if value is not None:
                document[name] = value
        document["preset"] = "none"
        for table in _TABLES:
            document[table] = self._toml_table(table)
        try:
            return tomli_w.dumps(document).encode()
        except TypeError as error:
            raise EvergymError(f"an option cannot be saved with the run: {error}") from None

    def _toml_table(self, table: str) -> dict[str, Any]:
        none_by_default = self._none_by_default(table)
        # No class of ours turns another package's options back into tuples.
        keep_tuples = table == "options" and environments.options_type(self.env) is None
        return {
            name: to_toml_value(value, keep_tuples)
            for name, value in getattr(self, table).items()
            if value is not None or name not in none_by_default
        }

    def _none_by_default(self, table: str) -> set[str]:
        """Return the names in a table that are None when a file leaves them out."""
        model = settings_types(self.algorithm, self.env).get(table)
        fields = model.model_fields if model else {}
        names = {name for name, field in fields.items() if field.default is None}
        if table != "task":
            return names
        # A run's task starts as the id's or as the simplest, according to its algorithm.
        task = environments.default_task(self.env)
        default = dict(task)
        simplest = dict(task.simplest())
        return {name for name in names if default[name] is None and simplest[name] is None}


def algorithm_type(name: str) -> type[Algorithm]:
    """Load the class of the algorithm that has this name."""
    return cast("type[Algorithm]", plugins.load("algorithms", name))


def settings_types(algorithm: str | None, env_id: str) -> dict[str, type[Settings]]:
    """Return the class that checks each table of a config.

    Without an algorithm there is no "run" or "settings", and another package's id has no "options".
    """
    options_type = environments.options_type(env_id)
    task_type = environments.task_type(env_id)
    models: dict[str, type[Settings]] = {}
    if algorithm:
        models["run"] = RunSettings
        models["settings"] = algorithm_type(algorithm).Config
    if options_type:
        models["options"] = options_type
    models["task"] = task_type
    return models


def sort_settings(given: Mapping[str, Any], models: Mapping[str, type[Settings]]) -> Tables:
    """Put each setting in its table.

    Args:
        given: The settings. Each is inside its table, or stands by its name alone. A name that
            several tables have goes to the first of them.
        models: The class of each table, from `settings_types`.
    """
    table_of: dict[str, str] = {}
    for table, model in reversed(list(models.items())):
        table_of |= dict.fromkeys(model.model_fields, table)

    tables: Tables = {table: {} for table in ("run", *_TABLES)}
    for name, value in given.items():
        if name in _TABLES:
            if not isinstance(value, Mapping | Settings | None):
                raise EvergymError(f"{name} must be a table of names and values, not {value!r}")
            tables[name].update(value or {})
        elif name in table_of:
            tables[table_of[name]][name] = value
        else:
            raise unknown_name_error("setting", name, table_of)
    return tables
