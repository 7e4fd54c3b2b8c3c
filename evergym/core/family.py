"""What an `evergym.envs` plugin declares: a family of environments, and its ids.

Importing evergym loads every family, so this module imports only the standard library.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BUNDLED = "bundled"
"""The name by which a user asks for a policy from a `Variant`'s bundle."""

on_declared: list[Callable[[Family], None]] = []
"""Called with each new family, so the registry hears of one that was imported before evergym."""


@dataclass(frozen=True)
class Variant:
    """Declares one Gymnasium id of a family.

    Args:
        description: The line that `evergym list` shows for the id.
        task: The id's default task, as changes to the defaults of the family's task class.
        max_episode_steps: The default step limit of an episode, or None for no limit.
        reward_threshold: The return at which the id counts as solved.
        held_out: For an id that drifts, the options that give its test sequences.
        bundle: A folder of policies that come with the package. `watch` shows the one named
            default.safetensors. A game whose players can have several bodies has a folder inside
            this one for each body.
        bundle_options: The options that the bundled policies need.
    """

    description: str
    task: Mapping[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    reward_threshold: float | None = None
    held_out: Mapping[str, Any] = field(default_factory=dict)
    bundle: Path | None = None
    bundle_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Family:
    """Declares environments that share one simulator. An `evergym.envs` entry point names one.

    Code is named as "module:name", and is imported only when it is first needed.

    Args:
        ids: A `Variant` for each Gymnasium id, such as "example/Puck-v0".
        simulator: A `Simulator` class, or a function that returns a simulator. It is called with
            the keywords `num_lanes`, `task`, `max_steps` and `num_threads`, and with each option.
        task: The family's `Task` class.
        options: A `Settings` class of the simulator's further arguments: whatever changes the
            spaces, or is no part of the world.
        presets: A TOML file with an `[ALGORITHM.PRESET]` table of settings for each preset.
        is_game: Whether the simulator is a `Game` of two players. The task and the options then
            derive from `GameTask` and `GameOptions`.
        report: A function that takes a `Run`, and gives the `Section`s to add to its report.
    """

    ids: Mapping[str, Variant]
    simulator: str
    task: str = "evergym.core.task:Task"
    options: str = "evergym.core.settings:Settings"
    presets: Path | None = None
    is_game: bool = False
    report: str | None = None

    def __post_init__(self) -> None:
        for listener in on_declared:
            listener(self)
