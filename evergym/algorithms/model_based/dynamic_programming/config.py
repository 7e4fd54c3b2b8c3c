"""Dynamic programming's settings."""

from pydantic import Field

from evergym.core.settings import Settings


class DPConfig(Settings):
    random_episodes: int = Field(10, ge=1, le=100_000, description="before the first attempt")
    edges: tuple[tuple[float, ...], ...] = Field(
        (), description="for each observation, where its cells meet; [] to lay them out by `cells`"
    )
    cells: int = Field(750, ge=2, description="about this many, evenly over what has been seen")
    discount: float = Field(0.99, gt=0, le=0.9999, description="for each step")
    prior: float = Field(
        300, ge=0, description="imagined steps for each cell and action; 0 for plain counts"
    )
    neighbours: int = Field(30, ge=1, le=1000, description="recorded steps behind an imagined one")
    samples: int = Field(32, ge=2, le=256, description="points in a cell to imagine steps from")
