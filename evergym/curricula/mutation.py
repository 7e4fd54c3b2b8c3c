"""Mutates tasks for the algorithms that search among them."""

from collections.abc import Sequence

import numpy as np

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.task import Task
from evergym.rollout.rollout import Rollout


class Mutator:
    """Changes `fields`, by default all that are mutable: `at_once` of them, or with None all."""

    def __init__(
        self, rollout: Rollout, fields: Sequence[str], at_once: int | None, user: str
    ) -> None:
        task = rollout.env.task
        if not task.mutable:
            raise EvergymError(f"{user} needs tasks to mutate, and {rollout.env.id} has none")
        for name in fields:
            if name not in (known := (*task.mutable, *task.mutable_on_request)):
                raise unknown_name_error("task field to mutate", name, known)
        self.rollout, self.fields, self.at_once = rollout, fields or task.mutable, at_once
        task.mutate(np.random.default_rng(0), self.fields)  # it may refuse this choice

    def some_fields(self, rng: np.random.Generator) -> Sequence[str]:
        return (
            rng.permutation(self.fields)[: self.at_once].tolist() if self.at_once else self.fields
        )

    def __call__(
        self,
        task: Task,
        some: Sequence[str],
        times: int,
        rng: np.random.Generator,
        specialise: bool = False,
    ) -> Task | None:
        """To `specialise`, the fields that `some` leaves out go back to the run's own.

        None if the simulator cannot run what came of it.
        """
        if specialise:
            first = dict(self.rollout.env.task)
            task = task.replace(**{name: first[name] for name in self.fields if name not in some})
        for _ in range(times):
            task = task.mutate(rng, some)
        try:
            self.rollout.check_task(task)
        except EvergymError:
            return None
        return task
