"""Mutates tasks, for the algorithms that search among them."""

from collections.abc import Sequence

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.task import Task
from evergym.rollout.rollout import Rollout


class Mutator:
    """Mutates chosen fields of a task, and rejects results that the simulator cannot run.

    Args:
        rollout: The run's rollout, whose environment gives the first task and checks new ones.
        fields: The task fields that may change. If it is empty, all mutable fields may.
        fields_at_once: How many of them `sample_fields` draws, or None for all.
        algorithm_name: The name that an error message gives for whoever asked.
    """

    def __init__(
        self,
        rollout: Rollout,
        fields: Sequence[str],
        fields_at_once: int | None,
        algorithm_name: str,
    ) -> None:
        task = rollout.env.task
        if not task.mutable:
            raise EvergymError(
                f"{algorithm_name} needs tasks to mutate, and {rollout.env.id} has none"
            )
        allowed = (*task.mutable, *task.mutable_on_request)
        for name in fields:
            if name not in allowed:
                raise unknown_name_error("task field to mutate", name, allowed)
        self.rollout = rollout
        self.fields = fields or task.mutable
        self.fields_at_once = fields_at_once
        # A task may refuse this choice of fields, and should do so before the run begins.
        task.mutate(np.random.default_rng(0), self.fields)

    def sample_fields(self, rng: np.random.Generator) -> Sequence[str]:
        """Draw the fields for one mutation."""
        if not self.fields_at_once:
            return self.fields
        drawn: list[str] = rng.permutation(self.fields)[: self.fields_at_once].tolist()
        return drawn

    def __call__(
        self,
        task: Task,
        fields: Sequence[str],
        times: int,
        rng: np.random.Generator,
        specialise: bool = False,
    ) -> Task | None:
        """Return a mutated task, or None if the simulator cannot run it.

        Args:
            task: The parent task.
            fields: The fields to mutate.
            times: The number of mutations to apply, one after another.
            rng: The source of randomness.
            specialise: Whether the fields that are left out go back to those of the run's task.
        """
        if specialise:
            first_values = dict(self.rollout.env.task)
            left_out = [name for name in self.fields if name not in fields]
            task = task.replace(**{name: first_values[name] for name in left_out})
        for _ in range(times):
            task = task.mutate(rng, fields)
        try:
            self.rollout.check_task(task)
        except EvergymError:
            return None
        return task
