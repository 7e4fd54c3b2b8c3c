"""The POET loop: reproduce, optimise, transfer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evergym.algorithms.es import Climber, Optimiser
from evergym.algorithms.poet.config import POETConfig
from evergym.algorithms.poet.novelty import novelty
from evergym.algorithms.poet.pair import Pair
from evergym.core.algorithm import Agent, Algorithm, draw_seeds
from evergym.core.errors import EvergymError, unknown
from evergym.core.jobs import Job
from evergym.core.rollout import Rollout
from evergym.core.task import Task

# One lucky episode proves little: a task is solved when its agent solves it from half of 50 starts.
FRESH_STARTS, SOLVED_RATE = 50, 0.5
_RELIABLE_RATE = 0.9  # a champion this good is not challenged again


class Entrant(NamedTuple):
    """An agent from another pair, scored on a task."""

    score: float
    climber: Climber
    source: str
    kind: str  # "direct", or "proposal" after one ES step on the task


def _hardness(task: Task) -> tuple[int, float]:
    numbers = task.measure()
    shares = [numbers[name] / hard for name, hard in task.landmarks.items()]
    return task.level(numbers), sum(shares or numbers.values())


class POET(Algorithm):
    """POET: evolves tasks and the agents that solve them together."""

    Config = POETConfig
    config: POETConfig
    starts_from_simplest = True

    def __init__(self, config: POETConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        root = rollout.env.task
        if not root.mutable:
            raise EvergymError(f"poet needs tasks to mutate, and {rollout.env.id} has none; try es")
        for name in config.mutate:
            if name not in root.mutable:
                raise unknown("task field to mutate", name, root.mutable)
        self.optimiser = Optimiser(config, rollout, rng)
        self.iteration = self.transfer_attempts = 0
        self.transfers: list[dict[str, Any]] = []
        self.pairs: list[Pair] = []  # every pair ever admitted, oldest first
        self._hardness: dict[str, tuple[int, float]] = {}
        first = self._candidate(
            root.with_layout(*draw_seeds(rng, 1)), self.optimiser.random_climber(), None
        )
        self._admit(first)

    @property
    def active(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.retired is None]

    def iterate(self) -> dict[str, Any]:
        config = self.config
        if self.iteration and self.iteration % config.reproduce_every == 0:
            self._reproduce()
        self.iteration += 1
        self._optimise()
        if self.iteration % config.check_every == 0:
            self._check_solved(self.active)
        if config.transfer_every and self.iteration % config.transfer_every == 0:
            self._transfer()
        return {
            "courses": len(self.pairs),
            "solved": sum(pair.solved_at is not None for pair in self.pairs),
            "transfers": len(self.transfers),
            "scores": {pair.name: pair.score for pair in self.active},
        }

    # Scoring

    def _play(self, entries: Sequence[tuple[Climber, Task, Sequence[int]]]) -> tuple[Any, Any]:
        """Returns and successes, with a row for each entry and a column for each of its starts."""
        jobs = []
        for climber, task, starts in entries:
            policy = self.optimiser.policy(climber)
            jobs += [Job(policy, task, seed) for seed in starts]
        scores, shape = self.rollout.run(jobs), (len(entries), -1 if entries else 1)
        return scores.returns.reshape(shape), scores.successes.reshape(shape)

    def _scores(self, entries: Sequence[tuple[Climber, Pair]]) -> list[float]:
        returns, _ = self._play([(climber, pair.task, pair.starts) for climber, pair in entries])
        return list(returns.mean(axis=1).tolist())

    def _step(self, entries: Sequence[tuple[Climber, Pair]]) -> list[Climber]:
        fresh = self.config.fresh_starts
        climbs = [
            (climber, pair.task, None if fresh else pair.starts[0]) for climber, pair in entries
        ]
        return [climber for climber, _ in self.optimiser.step(climbs)]

    def _best_entrants(self, targets: Sequence[Pair]) -> list[Entrant]:
        """For each target, the best other active agent, as it is or after one ES step."""
        rate = self.config.learning_rate * self.config.restart_rate
        trials = [
            (source, target) for target in targets for source in self.active if source is not target
        ]
        scores = self._scores([(source.climber, target) for source, target in trials])
        field: dict[int, list[Entrant]] = {id(target): [] for target in targets}
        for (source, target), score in zip(trials, scores, strict=True):
            field[id(target)].append(
                Entrant(score, source.climber.restarted(rate), source.name, "direct")
            )
        hopefuls = [
            (entrant, target)
            for target in targets
            for entrant in sorted(field[id(target)], key=lambda e: -e.score)[
                : self.config.proposals
            ]
        ]
        stepped = self._step([(entrant.climber, target) for entrant, target in hopefuls])
        scores = self._scores(
            [(climber, target) for climber, (_, target) in zip(stepped, hopefuls, strict=True)]
        )
        for (entrant, target), climber, score in zip(hopefuls, stepped, scores, strict=True):
            field[id(target)].append(
                Entrant(score, climber.restarted(rate), entrant.source, "proposal")
            )
        return [max(field[id(target)], key=lambda entrant: entrant.score) for target in targets]

    # The three phases

    def _candidate(self, task: Task, climber: Climber, parent: str | None) -> Pair:
        starts = draw_seeds(self.rng, self.config.score_episodes)
        return Pair("", task, starts, parent, None, self.rollout.steps, climber, climber)

    def _admit(self, pair: Pair) -> None:
        pair.name = f"course-{len(self.pairs)}"
        self.pairs.append(pair)
        self._hardness[pair.name] = _hardness(pair.task)

    def _mutants(self, parents: Sequence[Pair]) -> list[Pair]:
        seen, children = {tuple(pair.task.describe().values()) for pair in self.pairs}, []
        for index in self.rng.integers(len(parents), size=self.config.children):
            parent, task = parents[index], parents[index].task
            for _ in range(self.rng.integers(self.config.mutations) + 1):
                task = task.mutate(self.rng, self.config.mutate or None)
            if (numbers := tuple(task.describe().values())) not in seen:
                seen.add(numbers)
                task = task.with_layout(*draw_seeds(self.rng, 1))
                children.append(self._candidate(task, parent.climber, parent.name))
        return children

    def _reproduce(self) -> None:
        config, (low, high) = self.config, self.config.criterion
        parents = [p for p in self.active if p.score is not None and p.score >= config.parent_score]
        children = self._mutants(parents) if parents else []
        scores = self._scores([(child.climber, child) for child in children])
        viable = [
            child for child, score in zip(children, scores, strict=True) if low <= score <= high
        ]
        admitted = 0
        while viable and admitted < config.admissions:
            archive = [pair.task for pair in self.pairs]
            tasks = [child.task for child in viable]
            novelties = novelty(tasks, archive, config.neighbours, config.scaled_novelty)
            child = viable.pop(int(novelties.argmax()))
            [best] = self._best_entrants([child])
            if low <= best.score <= high:
                child.climber = child.champion = best.climber
                child.score, child.agent_from = best.score, best.source
                self._admit(child)
                admitted += 1
        oldest = self.active[: -config.max_pairs]
        self._check_solved(oldest)
        for pair in oldest:
            pair.retired, pair.climber = self.rollout.steps, pair.champion

    def _optimise(self) -> None:
        pairs = self.active
        for pair, climber in zip(pairs, self._step([(p.climber, p) for p in pairs]), strict=True):
            pair.climber = climber
        returns, successes = self._play([(pair.climber, pair.task, pair.starts) for pair in pairs])
        for pair, score, success in zip(
            pairs, returns.mean(axis=1).tolist(), successes, strict=True
        ):
            pair.score, pair.succeeds = score, bool(success.any())
            pair.solved_once |= bool(success[0])
            if not pair.solve_rate and (pair.champion_score is None or score > pair.champion_score):
                pair.champion, pair.champion_score = pair.climber, score

    def _transfer(self) -> None:
        pairs = self.active
        if len(pairs) < 2:
            return
        self.transfer_attempts += len(pairs)
        for pair, best in zip(pairs, self._best_entrants(pairs), strict=True):
            if pair.score is None or best.score > pair.score:
                event = {"steps": self.rollout.steps, "source": best.source, "target": pair.name}
                self.transfers.append(
                    {**event, "kind": best.kind, "before": pair.score, "after": best.score}
                )
                pair.climber, pair.score = best.climber, best.score

    # Which tasks are solved

    def _check_solved(self, pairs: Sequence[Pair]) -> None:
        pairs = [pair for pair in pairs if pair.succeeds and pair.solve_rate < _RELIABLE_RATE]
        entries = [(pair.climber, pair.task, draw_seeds(self.rng, FRESH_STARTS)) for pair in pairs]
        for pair, rate in zip(pairs, self._play(entries)[1].mean(axis=1).tolist(), strict=True):
            if rate > pair.solve_rate:
                pair.champion, pair.champion_score, pair.solve_rate = pair.climber, pair.score, rate
            if rate >= SOLVED_RATE and pair.solved_at is None:
                pair.solved_at = self.rollout.steps

    def _ranked(self, solved: set[str]) -> list[Pair]:
        """Solved pairs first, from the hardest down; then the rest, by their best scores."""
        done = [pair for pair in self.pairs if pair.name in solved]
        rest = [pair for pair in self.pairs if pair.name not in solved]
        done.sort(key=lambda pair: self._hardness[pair.name], reverse=True)
        rest.sort(key=lambda pair: np.inf if pair.champion_score is None else -pair.champion_score)
        return done + rest

    def agents(self) -> dict[str, Agent]:
        ranked = self._ranked({pair.name for pair in self.pairs if pair.solved_at is not None})
        return {
            pair.name: Agent(self.optimiser.policy(pair.champion), pair.task) for pair in ranked
        }

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        """Tests every champion anew. Its own solve rate, the best of many tries, flatters it."""
        entries = [(pair.champion, pair.task, draw_seeds(rng, FRESH_STARTS)) for pair in self.pairs]
        courses = {}
        for pair, returns, successes in zip(self.pairs, *self._play(entries), strict=True):
            courses[pair.name] = {
                "task": pair.task.model_dump(mode="json", exclude_defaults=True),
                **{
                    key: getattr(pair, key)
                    for key in ("parent", "agent_from", "born", "solved_at", "retired")
                },
                "score": float(returns.mean()),
                "solve_rate": float(successes.mean()),
                "solved": bool(successes.mean() >= SOLVED_RATE),
                "contains": pair.task.measure(),
                "level": self._hardness[pair.name][0],
                "paper_solved": pair.solved_once,
                "paper_level": pair.task.level(pair.task.describe()),
            }
        ranking = [
            pair.name for pair in self._ranked({name for name, c in courses.items() if c["solved"]})
        ]
        return {
            "policy": ranking[0],
            "solved": sum(course["solved"] for course in courses.values()),
            "paper_solved": sum(pair.solved_once for pair in self.pairs),
            "ranking": ranking,
            "courses": courses,
            "transfer_attempts": self.transfer_attempts,
            "transfers": self.transfers,
        }

    def state(self) -> dict[str, Any]:
        return {
            "iteration": self.iteration,
            "transfer_attempts": self.transfer_attempts,
            "transfers": self.transfers,
            "pairs": [pair.state() for pair in self.pairs],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.iteration, self.transfer_attempts = state["iteration"], state["transfer_attempts"]
        self.transfers, self.pairs = state["transfers"], []
        for saved in state["pairs"]:
            self._admit(Pair.restored(saved, type(self.rollout.env.task)))
