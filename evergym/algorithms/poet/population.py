"""What POET and its control share: pairs that train, and the test of which tasks are solved."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, override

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
FRESH_STARTS = 50
SOLVED_RATE = 0.5
RELIABLE_RATE = 0.9  # a champion with this solve rate is not challenged again
_RECENT_SCORES = 5  # how many scores a pair remembers, for Enhanced POET's transfer


class Outcomes(NamedTuple):
    """The results of whole episodes, by [evaluation, seed]."""

    returns: np.ndarray
    successes: np.ndarray


class Difficulty(NamedTuple):
    """How hard a task is, by what its layout really contains. Later fields break ties."""

    level: int
    """An index into the task's `levels`: 0 is ordinary, and higher ones are challenging."""

    landmark_shares: float
    """The sum of its numbers, each as a share of the value that counts as hard."""

    total: float
    """The plain sum of its numbers."""

    @classmethod
    def of(cls, task: Task) -> Self:
        """Measure a task's difficulty."""
        numbers = task.measure()
        shares = [numbers[name] / hard_value for name, hard_value in task.landmarks.items()]
        return cls(task.level(numbers), sum(shares), sum(numbers.values()))


class Pairs(Algorithm):
    """A population of environment-agent pairs. A subclass decides which pairs join and leave it."""

    config: PairsConfig
    report = "evergym.algorithms.poet.report:sections"

    def __init__(self, config: PairsConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        optimiser_type = plugins.load("optimisers", config.optimiser)
        optimiser_config = optimiser_type.Config(**config.inner_settings())
        self.optimiser: Optimiser = optimiser_type(optimiser_config, rollout, rng)
        self.iteration = 0  # the number of calls of `optimise` so far
        self.pairs: list[Pair] = []  # every pair ever admitted, oldest first
        self._difficulties: dict[str, Difficulty] = {}  # by the name of the pair

    @property
    def active(self) -> list[Pair]:
        """The pairs that have not retired, oldest first."""
        return [pair for pair in self.pairs if pair.is_active]

    def new_pair(self, task: Task, parent: Pair | None) -> Pair:
        """Pair a task with its parent's agent, or else an untrained one, without admitting it."""
        start_seeds = draw_seeds(self.rng, self.config.score_episodes)
        if parent is None:
            agent_state = self.optimiser.first()
            parent_name = None
            ancestry_steps = 0
        else:
            agent_state = parent.agent_state
            parent_name = parent.name
            ancestry_steps = parent.ancestry_steps
        return Pair(
            name="",
            task=task,
            start_seeds=start_seeds,
            parent=parent_name,
            agent_from=parent_name,
            born_at=self.rollout.steps,
            agent_state=agent_state,
            champion=self.optimiser.policy(agent_state),
            ancestry_steps=ancestry_steps,
        )

    def admit(self, pair: Pair) -> None:
        """Name a pair, and add it to the population."""
        pair.name = f"course-{len(self.pairs)}"
        self.pairs.append(pair)
        self._difficulties[pair.name] = Difficulty.of(pair.task)

    def retire(self, pairs: Sequence[Pair]) -> None:
        """End the training of these pairs, after a last check. Each keeps only its champion."""
        self.check_solved(pairs)
        for pair in pairs:
            pair.retired_at = self.rollout.steps
            pair.agent_state = None

    def level(self, pair: Pair) -> int:
        """Give the level of difficulty of an admitted pair's task, where 0 is ordinary."""
        return self._difficulties[pair.name].level

    def optimise(self, pairs: Sequence[Pair]) -> dict[str, Any]:
        """Train each pair's agent for one step on its task, score it, and give the metrics.

        This counts as one iteration.
        """
        self.iteration += 1
        results = self.train_step([(pair.agent_state, pair) for pair in pairs])
        for pair, (agent_state, steps) in zip(pairs, results, strict=True):
            pair.agent_state = agent_state
            pair.ancestry_steps += steps
        self._update_scores(pairs)
        if self.iteration % self.config.check_every == 0:
            self.check_solved(pairs)
        return {
            "courses": len(self.pairs),
            "solved": sum(pair.is_solved for pair in self.pairs),
            "scores": {pair.name: pair.score for pair in pairs},
        }

    def train_step(self, agents_and_pairs: Sequence[tuple[Any, Pair]]) -> list[Stepped]:
        """Take one step of the optimiser from each agent's state, on the task of the pair with it.

        No pair is changed. Each result is the new state, and the environment steps that it took.
        """
        requests = []
        for agent_state, pair in agents_and_pairs:
            start_seed = None if self.config.fresh_starts else pair.start_seeds[0]
            requests.append(Climb(agent_state, pair.task, start_seed))
        return self.optimiser.step(requests)

    def restart_optimiser(self, agent_state: Any) -> Any:
        """Give the same agent ready for another task: under ES, Adam and the decays start over."""
        return self.optimiser.restarted(agent_state, self.config.restart_rate)

    def evaluate(self, evaluations: Sequence[tuple[Policy, Task, Sequence[int]]]) -> Outcomes:
        """Play each policy on its task, once from each of its seeds. All have as many seeds."""
        jobs = [Job(policy, task, seed) for policy, task, seeds in evaluations for seed in seeds]
        scores = self.rollout.run(jobs)
        shape = (len(evaluations), -1) if evaluations else (0, 1)
        return Outcomes(scores.returns.reshape(shape), scores.successes.reshape(shape))

    def mean_returns(self, policies_and_pairs: Sequence[tuple[Policy, Pair]]) -> list[float]:
        """Score each policy on the task of the pair with it, from that pair's fixed starts."""
        outcomes = self.evaluate(
            [(policy, pair.task, pair.start_seeds) for policy, pair in policies_and_pairs]
        )
        return list(outcomes.returns.mean(axis=1).tolist())

    def _update_scores(self, pairs: Sequence[Pair]) -> None:
        """Score each pair's present agent from its fixed starts, and note what follows from it."""
        policies = {pair: self.optimiser.policy(pair.agent_state) for pair in pairs}
        outcomes = self.evaluate([(policies[pair], pair.task, pair.start_seeds) for pair in pairs])
        for pair, returns, successes in zip(
            pairs, outcomes.returns, outcomes.successes, strict=True
        ):
            pair.recent_scores = [*pair.recent_scores, float(returns.mean())][-_RECENT_SCORES:]
            pair.succeeds = bool(successes.any())
            if successes[0]:
                pair.solved_once = True
            # Once a champion has succeeded from fresh starts, only `check_solved` can replace it.
            is_best_score = pair.champion_score is None or pair.score > pair.champion_score
            if is_best_score and pair.solve_rate == 0:
                pair.champion = policies[pair]
                pair.champion_score = pair.score

    def check_solved(self, pairs: Sequence[Pair]) -> None:
        """Test agents from fresh starts, to update their pairs' champions and mark tasks solved.

        Only an agent that succeeds from a fixed start is tested, and only while its pair has no
        reliable champion.
        """
        pairs = [pair for pair in pairs if pair.succeeds and pair.solve_rate < RELIABLE_RATE]
        policies = {pair: self.optimiser.policy(pair.agent_state) for pair in pairs}
        outcomes = self.evaluate(
            [(policies[pair], pair.task, draw_seeds(self.rng, FRESH_STARTS)) for pair in pairs]
        )
        solve_rates = outcomes.successes.mean(axis=1).tolist()
        for pair, solve_rate in zip(pairs, solve_rates, strict=True):
            if solve_rate > pair.solve_rate:
                pair.champion = policies[pair]
                pair.champion_score = pair.score
                pair.solve_rate = solve_rate
            if solve_rate >= SOLVED_RATE and not pair.is_solved:
                pair.solved_at = self.rollout.steps
                pair.steps_to_solve = pair.ancestry_steps

    def _ranked_pairs(self, solved_names: set[str]) -> list[Pair]:
        """Give the solved pairs from the hardest down, then the rest by their champions' scores."""
        solved = [pair for pair in self.pairs if pair.name in solved_names]
        solved.sort(key=lambda pair: self._difficulties[pair.name], reverse=True)
        unsolved = [pair for pair in self.pairs if pair.name not in solved_names]
        unsolved.sort(key=_champion_score, reverse=True)
        return solved + unsolved

    @override
    def agents(self) -> dict[str, Agent]:
        ranked = self._ranked_pairs({pair.name for pair in self.pairs if pair.is_solved})
        return {pair.name: Agent(pair.champion, pair.task) for pair in ranked}

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        # Every champion is tested anew: its solve rate is the best of many tries, and flatters it.
        outcomes = self.evaluate(
            [(pair.champion, pair.task, draw_seeds(rng, FRESH_STARTS)) for pair in self.pairs]
        )
        courses = {}
        for pair, returns, successes in zip(
            self.pairs, outcomes.returns, outcomes.successes, strict=True
        ):
            courses[pair.name] = self._summarise_pair(pair, returns, successes)
        solved_names = {name for name, course in courses.items() if course["solved"]}
        ranking = [pair.name for pair in self._ranked_pairs(solved_names)]
        return {
            "policy": ranking[0],
            "solved": len(solved_names),
            "paper_solved": sum(pair.solved_once for pair in self.pairs),
            "ranking": ranking,
            "courses": courses,
        }

    def _summarise_pair(
        self, pair: Pair, returns: np.ndarray, successes: np.ndarray
    ) -> dict[str, Any]:
        """Give a pair's entry in the run's summary, from its champion's fresh episodes."""
        solve_rate = float(successes.mean())
        return {
            "task": pair.task.model_dump(mode="json", exclude_defaults=True),
            "parent": pair.parent,
            "agent_from": pair.agent_from,
            "born": pair.born_at,
            "solved_at": pair.solved_at,
            "steps_to_solve": pair.steps_to_solve,
            "ancestry_steps": pair.ancestry_steps,
            "retired": pair.retired_at,
            "score": float(returns.mean()),
            "solve_rate": solve_rate,
            "solved": solve_rate >= SOLVED_RATE,
            "contains": pair.task.measure(),
            "level": self.level(pair),
            "paper_solved": pair.solved_once,
            "paper_level": pair.task.level(pair.task.describe()),
        }

    @override
    def state(self) -> dict[str, Any]:
        return {
            "iteration": self.iteration,
            "pairs": [pair.state(self.optimiser) for pair in self.pairs],
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        network = self.pairs[0].champion.network
        task_type = type(self.rollout.env.task)
        self.iteration = state["iteration"]
        self.pairs = []
        for pair_state in state["pairs"]:
            self.admit(Pair.from_state(pair_state, task_type, self.optimiser, network))


def _champion_score(pair: Pair) -> float:
    return -np.inf if pair.champion_score is None else pair.champion_score
