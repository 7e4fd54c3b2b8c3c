"""The settings of POET and its control. The defaults are the paper's; presets tune them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evergym.algorithms.evolution.es import ESConfig
from evergym.core.errors import EvergymError
from evergym.core.settings import OneOrMore


class PairsConfig(ESConfig):
    """How pairs are trained and scored. It includes the settings of ES, the default optimiser."""

    optimiser: str = Field(
        "es", description="the optimiser that trains each agent: es, cma-es, ppo or a plugin's"
    )
    optimiser_settings: dict[str, Any] = Field(
        {}, description="the optimiser's settings, as a table or JSON; those of es are also flags"
    )
    parent_score: float = Field(200, description="the score that a pair needs to reproduce")
    restart_rate: float = Field(
        1,
        gt=0,
        description="the share of the initial step size with which a new pair or a transferred "
        "agent restarts",
    )
    score_episodes: int = Field(
        1, ge=1, le=1000, description="the number of fixed starts over which a score is averaged"
    )
    fresh_starts: bool = Field(
        False, description="train from fresh random starts, and not from the first fixed start"
    )
    check_every: int = Field(
        25, ge=1, description="the number of iterations between checks for solved tasks"
    )

    def inner_settings(self) -> dict[str, Any]:
        """Give the settings of the chosen optimiser, and refuse a flag of ES that it would miss."""
        es_settings = {name: getattr(self, name) for name in ESConfig.model_fields}
        if self.optimiser == "es":
            return es_settings | self.optimiser_settings
        for name, field in ESConfig.model_fields.items():
            if es_settings[name] != field.default:
                raise EvergymError(
                    f"{name} is a setting of es; those of {self.optimiser} go in optimiser_settings"
                )
        return self.optimiser_settings


class DirectCurriculumConfig(PairsConfig):
    """The settings of the direct-path curriculum, which is POET's control."""

    gradual: bool = Field(
        True, description="approach the target task in steps; if not, train on it from scratch"
    )


class POETConfig(PairsConfig):
    """The settings of POET."""

    reproduce_every: int = Field(
        150, ge=1, description="the number of iterations between rounds of mutating tasks"
    )
    criterion: tuple[float, float] = Field(
        (50, 300), description="the minimal criterion: the lowest and highest score of a new task"
    )
    children: int = Field(
        512, ge=1, le=100_000, description="the number of mutated tasks that are tried in a round"
    )
    admissions: int = Field(
        1, ge=1, le=1000, description="the most new tasks that are admitted in a round"
    )
    mutations: int = Field(
        1, ge=1, le=100, description="the most mutations that separate a child task from its parent"
    )
    mutate: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the task fields to mutate; by default all"
    )
    fields_at_once: int | None = Field(
        None, ge=1, description="the number of task fields that mutate in a round; by default all"
    )
    specialists: float = Field(
        0,
        ge=0,
        le=1,
        description="the share of child tasks in which the fields that the round does not mutate "
        "go back to the run's task, unless the parent is already challenging",
    )
    keep_layout: bool = Field(False, description="generate every task's layout from the same seed")
    novelty: Literal["task", "pata-ec"] = Field(
        "task",
        description="what novelty compares: the tasks' numbers, or how the tasks rank all agents",
    )
    neighbours: int = Field(
        5, ge=1, description="the number of nearest tasks whose mean distance is a task's novelty"
    )
    scaled_novelty: bool = Field(
        False, description="divide each of the tasks' numbers by its standard deviation for novelty"
    )
    max_pairs: int = Field(
        20, ge=1, le=1000, description="the most active pairs; beyond it, the oldest pair retires"
    )
    transfer_every: int = Field(
        25, ge=0, description="the number of iterations between transfer attempts; 0 for none"
    )
    proposals: int = Field(
        1000,
        ge=0,
        description="the number of other pairs' best agents that are tried on a task again after "
        "one training step (proposal transfers)",
    )
    strict_transfer: bool = Field(
        False,
        description="transfer only an agent that directly beats the incumbent's last five scores",
    )
    rest: bool = Field(False, description="stop training a pair once it is reliably solved")
    keep_records: bool = Field(
        False,
        description="keep the solved pair with the highest value of each task number active, "
        "beyond max_pairs",
    )
    annecs: bool = Field(
        False,
        description="report ANNECS: the number of tasks that were new to all agents, then solved",
    )

    @model_validator(mode="after")
    def _check_criterion(self) -> Self:
        lowest, highest = self.criterion
        if lowest > highest:
            raise ValueError(f"criterion = {self.criterion}: the range is reversed")
        return self


def _with_default(name: str, default: Any) -> Any:
    """Give one of POET's fields again, with its help line and another default."""
    return Field(default, description=POETConfig.model_fields[name].description)


class EnhancedPOETConfig(POETConfig):
    """The settings of Enhanced POET, which differ from POET's in three defaults."""

    novelty: Literal["task", "pata-ec"] = _with_default("novelty", "pata-ec")
    strict_transfer: bool = _with_default("strict_transfer", True)
    annecs: bool = _with_default("annecs", True)
