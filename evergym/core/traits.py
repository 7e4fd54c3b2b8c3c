"""What a simulator says about itself, grouped by who needs to know.

`Simulator` derives from all of these groups, so a subclass sets a trait as a plain attribute. A
wrapper has the traits of the simulator inside it, but for those that it sets itself.
"""

from typing import Any, NamedTuple


class DriftSpec(NamedTuple):
    """How a simulator's tasks change by themselves, from one episode to the next."""

    episodes: int
    """The number of episodes in one pass of the drift."""

    sequences: tuple[str, ...]
    """The names of the sequences of tasks that a pass may follow."""

    round: int = 1
    """The number of episodes that an agent plays before it next adapts."""

    @property
    def rounds(self) -> int:
        """The number of rounds in one pass."""
        return self.episodes // self.round


class LearningTraits:
    """What algorithms and reports need to know about observations and progress."""

    observation_names: tuple[str, ...] | None = None
    """A name for each entry of the flat observation."""

    observation_scale: tuple[float, ...] | None = None
    """A typical size for each entry. Algorithms that keep no running statistics divide by it."""

    hides_state: bool = False
    """Whether observations leave out, by design, something that a policy must remember."""

    level_names: tuple[str, ...] = ()
    """Where an episode advances through levels: their names, from 1. `levels` then counts them."""


class DisplayTraits:
    """What films, windows and play at the keyboard need to know."""

    fps: float = 30
    """The number of steps in one second of the world's time."""

    preview_steps: int | None = None
    """Where an episode can last for hours: how much of it films, landscapes and graphs show."""

    action_names: tuple[str, ...] = ()
    """A name for each discrete action, or for each entry of a continuous one."""

    keys: tuple[str, ...] = ()
    """For play turn by turn: the key for each discrete action, as pygame names it."""

    levers: tuple[tuple[str, str], ...] = ()
    """For play in real time: for each entry of a Box, the keys that hold it low and high."""


class EpisodeTraits:
    """What the episode loops need to know."""

    drift: DriftSpec | None = None
    """How the tasks change by themselves, or None if they do not."""

    joins_episodes: bool = False
    """Whether an episode is several of the id's, and so outlasts its step limit."""

    rollout_lanes: int = 16
    """How many lanes a rollout steps together from Python."""


class AdapterTraits:
    """What the interfaces exchange with another package's environment. Ours leave these None."""

    lane_infos: list[dict[str, Any]] | None = None
    """The `info` that each lane last gave. The list is updated in place."""

    reset_options: list[dict[str, Any] | None] | None = None
    """The `options` for each lane's next reset. The reset takes them out of the list."""


class Traits(LearningTraits, DisplayTraits, EpisodeTraits, AdapterTraits):
    """All of the groups together."""
