"""The POET loop: reproduce, optimise, transfer."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evergym.algorithms.poet.config import EnhancedConfig, POETConfig
from evergym.algorithms.poet.novelty import novelty, pata_ec, task_numbers
from evergym.algorithms.poet.pair import Pair
from evergym.algorithms.poet.population import RELIABLE_RATE, Pairs
from evergym.core.seeding import draw_seeds
from evergym.core.task import Task
from evergym.curricula.mutation import Mutator
from evergym.rollout.rollout import Rollout


class Entrant(NamedTuple):
    """An agent from another pair, scored on a task."""

    score: float
    climber: Any
    source: str
    kind: str  # "direct", or "proposal" after one step of training on the task


def _essence(task: Task) -> str:
    return task.model_dump_json(exclude={"layout_seed"})


class POET(Pairs):
    """POET: evolves tasks and the agents that solve them together."""

    Config: ClassVar[type[POETConfig]] = POETConfig
    config: POETConfig
    starts_from_simplest = True

    def __init__(self, config: POETConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.mutator = Mutator(rollout, config.mutate, config.fields_at_once, "POET")
        super().__init__(config, rollout, rng)
        self.transfer_attempts = 0
        self.transfers: dict[str, dict[str, Any]] = {}
        """The latest of each kind from one pair to another, with their count."""

        [self.layout] = draw_seeds(rng, 1)
        self.admit(self.candidate(rollout.env.task.with_layout(self.layout), None))

    @property
    def working(self) -> list[Pair]:
        config = self.config
        return [
            pair
            for pair in self.active
            if not (
                config.rest
                and pair.solve_rate >= RELIABLE_RATE
                and pair.score >= config.parent_score
            )
        ]

    def iterate(self) -> dict[str, Any]:
        config = self.config
        if self.iteration and (self.iteration % config.reproduce_every == 0 or not self.working):
            self._reproduce()
        metrics = self.optimise(self.working or self.active[-1:])
        if config.transfer_every and self.iteration % config.transfer_every == 0:
            self._transfer()
        if config.annecs:
            metrics["annecs"] = sum(p.was_new and p.solved_at is not None for p in self.pairs)
        return metrics | {"transfers": sum(own["count"] for own in self.transfers.values())}

    def _best_entrants(self, targets: Sequence[Pair], bars: Sequence[float]) -> list[Entrant]:
        """For each target, the best other active agent, as it is or after one step of training.

        Only one that beats the target's bar as it is gets that step.
        """
        policies = {pair: self.optimiser.policy(pair.climber) for pair in self.active}
        trials = [(own, target) for target in targets for own in policies if own is not target]
        scores = self.scores([(policies[source], target) for source, target in trials])
        field: dict[Pair, list[Entrant]] = {target: [] for target in targets}
        for (source, target), score in zip(trials, scores, strict=True):
            field[target].append(
                Entrant(score, self.restarted(source.climber), source.name, "direct")
            )
        hopefuls = [
            (entrant, target)
            for target, bar in zip(targets, bars, strict=True)
            for entrant in sorted(field[target], key=lambda e: -e.score)[: self.config.proposals]
            if entrant.score > bar
        ]
        stepped = [own.climber for own in self.step([(e.climber, pair) for e, pair in hopefuls])]
        trained = zip(map(self.optimiser.policy, stepped), hopefuls, strict=True)
        scores = self.scores([(policy, target) for policy, (_, target) in trained])
        for (entrant, target), climber, score in zip(hopefuls, stepped, scores, strict=True):
            field[target].append(
                Entrant(score, self.restarted(climber), entrant.source, "proposal")
            )
        return [max(field[target], key=lambda entrant: entrant.score) for target in targets]

    def _transfer(self) -> None:
        if len(self.active) < 2:
            return
        pairs, is_strict = self.working, self.config.strict_transfer
        self.transfer_attempts += len(pairs)
        bars = [max(pair.recent) if is_strict else -np.inf for pair in pairs]
        for pair, bar, best in zip(pairs, bars, self._best_entrants(pairs, bars), strict=True):
            if best.score > max(pair.score, bar):
                key = f"{best.source} {pair.name} {best.kind}"
                self.transfers[key] = {
                    **{"source": best.source, "target": pair.name, "kind": best.kind},
                    **{"steps": self.rollout.steps, "before": pair.score, "after": best.score},
                    "count": self.transfers.pop(key, {"count": 0})["count"] + 1,
                }
                pair.climber, pair.recent[-1] = best.climber, best.score

    def _mutants(self, parents: Sequence[Pair]) -> list[Pair]:
        seen, children = {_essence(pair.task) for pair in self.pairs}, []
        fields = self.mutator.some_fields(self.rng)  # so that novelty cannot starve a field
        for index in self.rng.integers(len(parents), size=self.config.children):
            times = int(self.rng.integers(self.config.mutations)) + 1
            parent = parents[index]
            is_specialist = self.rng.random() < self.config.specialists and not self.level(parent)
            task = self.mutator(parent.task, fields, times, self.rng, is_specialist)
            if task and (essence := _essence(task)) not in seen:
                seen.add(essence)
                [layout] = [self.layout] if self.config.keep_layout else draw_seeds(self.rng, 1)
                task = task.with_layout(layout)
                children.append(self.candidate(task, parent))
        return children

    def _verdicts(self, pairs: Sequence[Pair]) -> np.ndarray:
        """By [pair, retired agent]: their scores from its first start. Each is played only once."""
        retired = [pair for pair in self.pairs if pair.retired is not None]
        new = [(own, pair) for pair in pairs for own in retired if own.name not in pair.verdicts]
        returns, _ = self.play([(own.champion, pair.task, pair.starts[:1]) for own, pair in new])
        for (own, pair), [score] in zip(new, returns.tolist(), strict=True):
            pair.verdicts[own.name] = score
        return np.array([[pair.verdicts[own.name] for own in retired] for pair in pairs])

    def _characterised(self, pairs: Sequence[Pair]) -> np.ndarray:
        if self.config.novelty == "task":
            return task_numbers([pair.task for pair in pairs], self.config.scaled_novelty)
        policies = [self.optimiser.policy(pair.climber) for pair in self.active]
        returns, _ = self.play([(own, p.task, p.starts[:1]) for p in pairs for own in policies])
        scores = np.hstack([self._verdicts(pairs), returns.reshape(len(pairs), -1)])
        return pata_ec(scores, self.config.criterion)

    def _try_to_admit(self, child: Pair) -> bool:
        config, (low, high) = self.config, self.config.criterion
        best = Entrant(child.score, self.restarted(child.climber), str(child.parent), "direct")
        if config.transfer_every:
            [best] = self._best_entrants([child], [-np.inf])
        if not low <= best.score <= high:
            return False
        child.climber, child.recent, child.agent_from = best.climber, [best.score], best.source
        child.champion = self.optimiser.policy(best.climber)
        child.was_new = config.annecs and bool((self._verdicts([child]) <= high).all())
        self.admit(child)
        return True

    def _reproduce(self) -> None:
        config, (low, high) = self.config, self.config.criterion
        parents = [pair for pair in self.active if pair.score >= config.parent_score]
        children = self._mutants(parents) if parents else []
        for child, score in zip(
            children, self.scores([(c.champion, c) for c in children]), strict=True
        ):
            child.recent = [score]
        if viable := [child for child in children if low <= child.score <= high]:
            rows, wanted = self._characterised([*viable, *self.pairs]), config.admissions
            waiting, known = list(range(len(viable))), list(range(len(viable), len(rows)))
            while waiting and wanted:
                index = waiting.pop(novelty(rows[waiting], rows[known], config.neighbours).argmax())
                if self._try_to_admit(viable[index]):
                    known, wanted = [*known, index], wanted - 1
        kept = self._record_holders() if config.keep_records else set()
        others = [pair for pair in self.active if pair not in kept]
        if kept:  # they breed, so another solved pair has least left to give
            others.sort(key=lambda pair: pair.solved_at is None)
        self.retire(others[: -config.max_pairs])

    def _record_holders(self) -> set[Pair]:
        """Without them, a line of descent would end whenever its next few children failed."""
        solved = {p: p.task.measure() for p in self.active[::-1] if p.solved_at is not None}
        first = self.pairs[0].task.measure()
        names = {name for own in solved.values() for name in own if own[name] > first[name]}
        return {max(solved, key=lambda p: solved[p][n]) for n in names if not n.endswith("_low")}

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        found, transfers = super().assess(rng), list(self.transfers.values())
        if self.config.annecs:
            found["annecs"] = sum(
                p.was_new and found["courses"][p.name]["solved"] for p in self.pairs
            )
        return found | {
            "transfer_attempts": self.transfer_attempts,
            "transfers_accepted": sum(own["count"] for own in transfers),
            "transfers": transfers,
        }

    def state(self) -> dict[str, Any]:
        own = {"transfer_attempts": self.transfer_attempts, "transfers": self.transfers}
        return super().state() | own

    def restore(self, state: dict[str, Any]) -> None:
        self.transfer_attempts, self.transfers = state["transfer_attempts"], state["transfers"]
        super().restore(state)


class EnhancedPOET(POET):
    """POET with novelty that needs no knowledge of the tasks, and a stricter transfer."""

    Config = EnhancedConfig
