"""What POET and its controls share: pairs that train, and the test of which tasks are solved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evergym.algorithms.poet.config import PairsConfig
from evergym.algorithms.poet.pair import Pair
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.seeding import draw_seeds
from evergym.core.task import Task
from evergym.policies.policy import Policy
from evergym.registry import plugins
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

# One lucky episode proves little: a task is solved when its agent solves it from half of 50 starts.
FRESH_STARTS, SOLVED_RATE = 50, 0.5
RELIABLE_RATE = 0.9  # a champion this good is not challenged again
_RECENT = 5
_HISTORY = (
    "parent",
    "agent_from",
    "born",
    "solved_at",
    "steps_to_solve",
    "ancestry_steps",
    "retired",
)


def _hardness(task: Task) -> tuple[int, float, float]:
    numbers = task.measure()
    shares = [numbers[name] / hard for name, hard in task.landmarks.items()]
    return task.level(numbers), sum(shares), sum(numbers.values())


class Pairs(Algorithm):
    config: PairsConfig

    def __init__(self, config: PairsConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        kind = plugins.load("optimisers", config.optimiser)
        self.optimiser: Optimiser = kind(kind.Config(**config.inner_settings()), rollout, rng)
        self.iteration = 0
        self.pairs: list[Pair] = []  # every pair ever admitted, oldest first
        self._hardness: dict[str, tuple[int, float, float]] = {}

    @property
    def active(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.retired is None]

    def candidate(self, task: Task, parent: Pair | None) -> Pair:
        """With its parent's agent."""
        starts = draw_seeds(self.rng, self.config.score_episodes)
        climber = parent.climber if parent else self.optimiser.first()
        name, steps = (parent.name, parent.ancestry_steps) if parent else (None, 0)
        policy = self.optimiser.policy(climber)
        return Pair("", task, starts, name, name, self.rollout.steps, climber, policy, steps)

    def admit(self, pair: Pair) -> None:
        pair.name = f"course-{len(self.pairs)}"
        self.pairs.append(pair)
        self._hardness[pair.name] = _hardness(pair.task)

    def level(self, pair: Pair) -> int:
        return self._hardness[pair.name][0]

    def retire(self, pairs: Sequence[Pair]) -> None:
        self.check_solved(pairs)
        for pair in pairs:
            pair.retired, pair.climber = self.rollout.steps, None

    def restarted(self, climber: Any) -> Any:
        return self.optimiser.restarted(climber, self.config.restart_rate)

    def play(self, entries: Sequence[tuple[Policy, Task, Sequence[int]]]) -> tuple[Any, Any]:
        """Returns and successes of whole episodes, by [entry, start]."""
        jobs = [Job(policy, task, seed) for policy, task, starts in entries for seed in starts]
        scores, shape = self.rollout.run(jobs), (len(entries), -1 if entries else 1)
        return scores.returns.reshape(shape), scores.successes.reshape(shape)

    def scores(self, entries: Sequence[tuple[Policy, Pair]]) -> list[float]:
        returns, _ = self.play([(policy, pair.task, pair.starts) for policy, pair in entries])
        return list(returns.mean(axis=1).tolist())

    def step(self, entries: Sequence[tuple[Any, Pair]]) -> list[Stepped]:
        fresh = self.config.fresh_starts
        return self.optimiser.step(
            [Climb(own, pair.task, None if fresh else pair.starts[0]) for own, pair in entries]
        )

    def optimise(self, pairs: Sequence[Pair]) -> dict[str, Any]:
        """One iteration of training for these. Gives the metrics."""
        self.iteration += 1
        for pair, stepped in zip(pairs, self.step([(p.climber, p) for p in pairs]), strict=True):
            pair.climber, pair.ancestry_steps = stepped.climber, pair.ancestry_steps + stepped.steps
        entries = [(self.optimiser.policy(p.climber), p.task, p.starts) for p in pairs]
        for pair, (policy, *_), returns, successes in zip(
            pairs, entries, *self.play(entries), strict=True
        ):
            pair.recent = [*pair.recent, float(returns.mean())][-_RECENT:]
            pair.succeeds = bool(successes.any())
            pair.solved_once |= bool(successes[0])
            is_best = pair.champion_score is None or pair.score > pair.champion_score
            if is_best and not pair.solve_rate:
                pair.champion, pair.champion_score = policy, pair.score
        if self.iteration % self.config.check_every == 0:
            self.check_solved(pairs)
        return {
            "courses": len(self.pairs),
            "solved": sum(pair.solved_at is not None for pair in self.pairs),
            "scores": {pair.name: pair.score for pair in pairs},
        }

    def check_solved(self, pairs: Sequence[Pair]) -> None:
        pairs = [pair for pair in pairs if pair.succeeds and pair.solve_rate < RELIABLE_RATE]
        entries = [
            (self.optimiser.policy(pair.climber), pair.task, draw_seeds(self.rng, FRESH_STARTS))
            for pair in pairs
        ]
        rates = self.play(entries)[1].mean(axis=1).tolist()
        for pair, (policy, *_), rate in zip(pairs, entries, rates, strict=True):
            if rate > pair.solve_rate:
                pair.champion, pair.champion_score, pair.solve_rate = policy, pair.score, rate
            if rate >= SOLVED_RATE and pair.solved_at is None:
                pair.solved_at, pair.steps_to_solve = self.rollout.steps, pair.ancestry_steps

    def _ranked(self, solved: set[str]) -> list[Pair]:
        """Solved pairs first, from the hardest down; then the rest, by their best scores."""
        done = [pair for pair in self.pairs if pair.name in solved]
        rest = [pair for pair in self.pairs if pair.name not in solved]
        done.sort(key=lambda pair: self._hardness[pair.name], reverse=True)
        rest.sort(key=lambda pair: np.inf if pair.champion_score is None else -pair.champion_score)
        return done + rest

    def agents(self) -> dict[str, Agent]:
        ranked = self._ranked({pair.name for pair in self.pairs if pair.solved_at is not None})
        return {pair.name: Agent(pair.champion, pair.task) for pair in ranked}

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        """Tests every champion anew. Its own solve rate, the best of many tries, flatters it."""
        entries = [(pair.champion, pair.task, draw_seeds(rng, FRESH_STARTS)) for pair in self.pairs]
        courses = {}
        for pair, returns, successes in zip(self.pairs, *self.play(entries), strict=True):
            courses[pair.name] = {
                "task": pair.task.model_dump(mode="json", exclude_defaults=True),
                **{key: getattr(pair, key) for key in _HISTORY},
                "score": float(returns.mean()),
                "solve_rate": float(successes.mean()),
                "solved": bool(successes.mean() >= SOLVED_RATE),
                "contains": pair.task.measure(),
                "level": self.level(pair),
                "paper_solved": pair.solved_once,
                "paper_level": pair.task.level(pair.task.describe()),
            }
        solved = {name for name, course in courses.items() if course["solved"]}
        ranking = [pair.name for pair in self._ranked(solved)]
        return {
            "policy": ranking[0],
            "solved": len(solved),
            "paper_solved": sum(pair.solved_once for pair in self.pairs),
            "ranking": ranking,
            "courses": courses,
        }

    def state(self) -> dict[str, Any]:
        return {"iteration": self.iteration, "pairs": [p.state(self.optimiser) for p in self.pairs]}

    def restore(self, state: dict[str, Any]) -> None:
        network, kind = self.pairs[0].champion.network, type(self.rollout.env.task)
        self.iteration, self.pairs = state["iteration"], []
        for saved in state["pairs"]:
            self.admit(Pair.restored(saved, kind, self.optimiser, network))
