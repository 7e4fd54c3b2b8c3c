"""A section that a family or an algorithm adds to a run's report."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """A part of a run's report, from the function that a family's or algorithm's `report` names.

    Every part is optional. Text is always escaped, so it shows as it was written.

    Args:
        title: The heading. It is left out if there is nothing to show under it.
        text: Paragraphs, with a blank line between them.
        table: A dict for each row, from a column's heading to the row's value.
        figures: Matplotlib figures, which are shown at their own size.
        films: The names of the run's policies to film, in place of the default policy. Under a
            drift the report films the strategies instead.
        note: Small print at the end of the section.
        tiles: Headline numbers for the top of the page, by their labels.
        score_label: A label for the tile of the run's score, in place of the usual one.
        after_curves: Whether the section follows the learning curves, as a long list should.
        template: The absolute path of a Jinja template, which lays out all that is under the
            heading. It gets `values`, and the section's `paragraphs`, `columns`, `table`,
            `figures`, `films` and `note`.
        values: Further variables for the template.
    """

    title: str = ""
    text: str = ""
    _: KW_ONLY
    table: Sequence[Mapping[str, Any]] = ()
    figures: Sequence[Figure] = ()
    films: Sequence[str] = ()
    note: str = ""
    tiles: Mapping[str, Any] = field(default_factory=dict)
    score_label: str = ""
    after_curves: bool = False
    template: Path | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
