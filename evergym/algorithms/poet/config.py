"""POET's own settings. The defaults are the paper's; a family's presets tune them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from evergym.algorithms.es import ESConfig
from evergym.core.settings import OneOrMore


class POETConfig(ESConfig):
    reproduce_every: int = Field(150, ge=1, description="iterations between rounds of new tasks")
    parent_score: float = Field(200, description="the least score of a pair that may reproduce")
    criterion: tuple[float, float] = Field(
        (50, 300), description="the minimal criterion: a new task's score lies between these"
    )
    children: int = Field(512, ge=1, le=100_000, description="mutants tried in a round")
    admissions: int = Field(1, ge=1, le=1000, description="the most tasks admitted in a round")
    mutations: int = Field(1, ge=1, le=100, description="the most mutations that make one child")
    mutate: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="the task fields to mutate; by default all"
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
    restart_rate: float = Field(
        1, gt=0, description="share of the learning rate that a new pair or a transfer restarts at"
    )
    score_episodes: int = Field(1, ge=1, le=1000, description="fixed starts that a score averages")
    fresh_starts: bool = Field(
        False, description="train from fresh starts, not the first fixed one"
    )
    check_every: int = Field(25, ge=1, description="iterations between checks for solved tasks")

    @model_validator(mode="after")
    def _check_criterion(self) -> Self:
        if self.criterion[0] > self.criterion[1]:
            raise ValueError(f"criterion = {self.criterion}: the range is reversed")
        return self
