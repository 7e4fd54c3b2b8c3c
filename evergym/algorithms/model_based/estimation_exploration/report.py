"""The section of an estimation-exploration run's report: its estimates of the hidden constants."""

from typing import TYPE_CHECKING

from evergym.registry.environments import default_task
from evergym.rendering.section import Section

if TYPE_CHECKING:
    from evergym.runs.saved import Run


def sections(run: Run) -> list[Section]:
    """Return a table of each constant's nominal, estimated and real value, if the model has any."""
    estimates = run.summary.get("estimates")
    if not estimates:
        return []
    run.config.check_registered()
    nominal_task = default_task(run.config.env)
    table = [
        {
            "constant": name,
            "nominal": getattr(nominal_task, name),
            "estimated": estimate,
            "real": run.config.task[name],
        }
        for name, estimate in estimates.items()
    ]
    note = (
        "The estimates are fitted to the recorded episodes. The learner never saw the real values."
    )
    return [Section("The hidden constants", table=table, note=note)]
