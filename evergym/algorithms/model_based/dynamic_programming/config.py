"""The settings of dynamic programming."""

from pydantic import Field

from evergym.core.settings import Settings


class DynamicProgrammingConfig(Settings):
    """The settings of the grid of cells, the MDP over it, and the steps imagined to fill it."""

    random_episodes: int = Field(
        10, ge=1, le=100_000, description="the number of random episodes before the first attempt"
    )
    edges: tuple[tuple[float, ...], ...] = Field(
        (),
        description="the values at which the cells meet, as a list for each observation; "
        "[] for an even grid of about `cells` cells",
    )
    cells: int = Field(
        750,
        ge=2,
        description="the rough number of cells in an even grid over the observations so far, "
        "if no edges are given",
    )
    discount: float = Field(
        0.99, gt=0, le=0.9999, description="the discount factor of future rewards, for each step"
    )
    prior: float = Field(
        300,
        ge=0,
        description="the number of real steps that the imagined ones count as, for each cell and "
        "action; 0 to count only real steps",
    )
    neighbours: int = Field(
        30,
        ge=1,
        le=1000,
        description="the number of nearest recorded steps from which an imagined step is predicted",
    )
    samples: int = Field(
        32, ge=2, le=256, description="the number of points in each cell to imagine steps from"
    )
