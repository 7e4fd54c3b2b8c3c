"""POET's own settings. The defaults are the paper's; a family's presets tune them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evergym.algorithms.evolution.es import ESConfig
from evergym.core.errors import EvergymError
from evergym.core.settings import OneOrMore


class PairsConfig(ESConfig):
    optimiser: str = Field("es", description="of each pair: es, cma-es, ppo or a plugin's")
    optimiser_settings: dict[str, Any] = Field(
        {}, description="for any but es, whose settings are flags: a table or JSON"
    )
    parent_score: float = Field(200, description="the least score of a pair that may reproduce")
    restart_rate: float = Field(
        1, gt=0, description="share of the first step size that a new pair or a transfer has"
    )
    score_episodes: int = Field(1, ge=1, le=1000, description="fixed starts that a score averages")
    fresh_starts: bool = Field(
        False, description="train from fresh starts, not the first fixed one"
    )
    check_every: int = Field(25, ge=1, description="iterations between checks for solved tasks")

    def inner_settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ESConfig.model_fields}
        if self.optimiser == "es":
            return own | self.optimiser_settings
        for name, field in ESConfig.model_fields.items():
            if own[name] != field.default:
                raise EvergymError(
                    f"{name} is a setting of es; those of {self.optimiser} go in optimiser_settings"
                )
        return self.optimiser_settings


class DirectConfig(PairsConfig):
    gradual: bool = Field(True, description="if not, it trains on the target from scratch")


class POETConfig(PairsConfig):
    reproduce_every: int = Field(150, ge=1, description="iterations between rounds of new tasks")
    criterion: tuple[float, float] = Field(
        (50, 300), description="the minimal criterion: a new task's score lies between these"
    )
    children: int = Field(512, ge=1, le=100_000, description="mutants tried in a round")
    admissions: int = Field(1, ge=1, le=1000, description="the most tasks admitted in a round")
    mutations: int = Field(1, ge=1, le=100, description="the most mutations that make one child")
    mutate: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the task fields to mutate; by default all"
    )
    fields_at_once: int | None = Field(
        None, ge=1, description="how many of them mutate in one round; by default all"
    )
    specialists: float = Field(
        0,
        ge=0,
        le=1,
        description="share of children whose other fields start over, until one is hard",
    )
    keep_layout: bool = Field(False, description="all children's layouts have one seed")
    novelty: Literal["task", "pata-ec"] = Field(
        "task", description="compare tasks by their numbers, or by how they rank all agents"
    )
    neighbours: int = Field(5, ge=1, description="novelty is the mean distance to this many tasks")
    scaled_novelty: bool = Field(False, description="measure each number in units of its spread")
    max_pairs: int = Field(
        20, ge=1, le=1000, description="above this many, the oldest pair retires"
    )
    transfer_every: int = Field(25, ge=0, description="iterations between transfers; 0 for none")
    proposals: int = Field(
        1000,
        ge=0,
        description="how many of a task's best outside agents also try after one ES step",
    )
    strict_transfer: bool = Field(
        False, description="an agent must directly beat the incumbent's last five scores"
    )
    rest: bool = Field(False, description="a pair that is reliably solved stops training")
    keep_records: bool = Field(
        False, description="a solved pair with the most of some number stays, beyond max_pairs"
    )
    annecs: bool = Field(False, description="count the tasks that were new to all, and then solved")

    @model_validator(mode="after")
    def _check_criterion(self) -> Self:
        if self.criterion[0] > self.criterion[1]:
            raise ValueError(f"criterion = {self.criterion}: the range is reversed")
        return self


def _changed(name: str, default: Any) -> Any:
    return Field(default, description=POETConfig.model_fields[name].description)


class EnhancedConfig(POETConfig):
    novelty: Literal["task", "pata-ec"] = _changed("novelty", "pata-ec")
    strict_transfer: bool = _changed("strict_transfer", True)
    annecs: bool = _changed("annecs", True)
