"""What an `evergym.envs` plugin declares. Importing evergym loads these, so they import nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Variant:
    """One Gymnasium id."""

    description: str
    task: Mapping[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    reward_threshold: float | None = None
    held_out: Mapping[str, Any] = field(default_factory=dict)
    """Where the id drifts: the options that give its test sequences."""

    bundle: Path | None = None
    """A folder of policies that come with the package. `watch` shows default.safetensors.

    A game whose players can have several bodies has a folder inside this one for each body.
    """

    bundle_options: Mapping[str, Any] = field(default_factory=dict)
    """The options that they need."""


@dataclass(frozen=True)
class Family:
    """Code is named as "module:name", and imported when first needed."""

    ids: Mapping[str, Variant]
    simulator: str
    """Called with `num_lanes`, `task`, `max_steps`, `num_threads` and each option."""

    task: str = "evergym.core.task:Task"
    options: str = "evergym.core.settings:Settings"
    """The constructor's options: whatever changes the spaces, or is no part of the world."""

    presets: Path | None = None
    """A TOML file with an `[ALGORITHM.PRESET]` table of settings for each preset."""

    is_game: bool = False
    """Whether the simulator has two players. Its task and options are then those of `core.game`."""

    report: str | None = None
    """A function that takes a `Run`, and gives the `Section`s to add to its report."""

    def __post_init__(self) -> None:
        for listener in on_declared:
            listener(self)


on_declared: list[Callable[[Family], None]] = []
"""How the registry hears of a family whose module was imported before evergym."""


BUNDLED = "bundled"
