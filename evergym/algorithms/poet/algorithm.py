"""The main loop of POET (Wang et al. 2019) and of Enhanced POET (Wang et al. 2020).

What the papers call an environment is a `Task` here, with its layout fixed: one obstacle course,
for example. What they call the archive is the pairs that have retired.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, override

import numpy as np

from evergym.algorithms.poet.config import EnhancedPOETConfig, POETConfig
from evergym.algorithms.poet.novelty import novelty, pata_ec, task_encodings
from evergym.algorithms.poet.pair import Pair
from evergym.algorithms.poet.population import RELIABLE_RATE, Pairs
from evergym.algorithms.poet.transfer import Candidate, TransferLog, evaluate_candidates
from evergym.core.seeding import draw_seeds
from evergym.core.task import Task
from evergym.curricula.mutation import Mutator
from evergym.rollout.rollout import Rollout


class POET(Pairs):
    """POET: evolves tasks and the agents that solve them together."""

    Config: ClassVar[type[POETConfig]] = POETConfig
    config: POETConfig
    starts_from_simplest = True

    def __init__(self, config: POETConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.mutator = Mutator(rollout, config.mutate, config.fields_at_once, "POET")
        super().__init__(config, rollout, rng)
        self.transfer_attempts = 0
        self.transfers = TransferLog()

        # The population starts as one pair: the run's task, and an untrained agent.
        [self.first_layout_seed] = draw_seeds(rng, 1)
        first_task = rollout.env.task.with_layout(self.first_layout_seed)
        self.admit(self.new_pair(first_task, parent=None))

    @override
    def iterate(self) -> dict[str, Any]:
        config = self.config

        # 1. Mutate the environments: at intervals, or at once if no pair has anything to learn.
        is_time_to_mutate = self.iteration % config.reproduce_every == 0
        if self.iteration > 0 and (is_time_to_mutate or not self.training_pairs):
            self.mutate_environments()

        # 2. Optimise each agent in its paired environment. If all pairs rest, the newest trains.
        metrics = self.optimise(self.training_pairs or self.active[-1:])

        # 3. Attempt transfers: try each agent in the environments of the other pairs.
        if config.transfer_every > 0 and self.iteration % config.transfer_every == 0:
            self.attempt_transfers()

        if config.annecs:
            metrics["annecs"] = sum(pair.was_new and pair.is_solved for pair in self.pairs)
        metrics["transfers"] = self.transfers.count
        return metrics

    def mutate_environments(self) -> None:
        """Breed new environments, and admit the most novel that meet the minimal criterion."""
        parents = [pair for pair in self.active if pair.score >= self.config.parent_score]
        children = self._breed_children(parents)

        # Each child is first scored with its parent's agent.
        scores = self.mean_returns([(child.champion, child) for child in children])
        for child, score in zip(children, scores, strict=True):
            child.recent_scores = [score]
        children = [child for child in children if self._meets_minimal_criterion(child.score)]

        self._admit_most_novel(children)
        self._retire_surplus_pairs()

    def attempt_transfers(self) -> None:
        """Replace each pair's agent with another pair's, if that one scores strictly higher.

        The other agents are tried as they are (a direct transfer), and after one step of training
        in the target's environment (a proposal transfer).
        """
        if len(self.active) < 2:
            return
        targets = self.training_pairs
        self.transfer_attempts += len(targets)
        thresholds = [self._transfer_threshold(target) for target in targets]
        best_candidates = evaluate_candidates(self, targets, thresholds, self.config.proposals)
        for target, threshold, best in zip(targets, thresholds, best_candidates, strict=True):
            if best.score > max(target.score, threshold):
                self.transfers.record(best, target, self.rollout.steps)
                target.agent_state = best.agent_state
                target.recent_scores[-1] = best.score

    @property
    def training_pairs(self) -> list[Pair]:
        """The active pairs that are not resting. Without the setting `rest`, that is all."""
        return [pair for pair in self.active if not self._is_resting(pair)]

    def _is_resting(self, pair: Pair) -> bool:
        """Tell whether a pair has stopped training, as it is reliably solved and may reproduce."""
        config = self.config
        is_reliable = pair.solve_rate >= RELIABLE_RATE
        return config.rest and is_reliable and pair.score >= config.parent_score

    def _meets_minimal_criterion(self, score: float) -> bool:
        """Tell whether a score shows its environment to be neither too hard nor too easy."""
        lowest, highest = self.config.criterion
        return lowest <= score <= highest

    def _transfer_threshold(self, target: Pair) -> float:
        """Give the score that another agent must beat directly, to be considered at all.

        Enhanced POET asks for the best of the incumbent's last scores. POET considers every agent.
        """
        return max(target.recent_scores) if self.config.strict_transfer else -np.inf

    def _breed_children(self, parents: Sequence[Pair]) -> list[Pair]:
        """Mutate the tasks of random parents, and pair each new task with its parent's agent.

        Mutants that repeat an earlier task, or that the simulator cannot run, are dropped.
        """
        if not parents:
            return []
        config = self.config
        known_tasks = {_task_key(pair.task) for pair in self.pairs}
        # All children of a round mutate the same fields, so that selection by novelty cannot
        # always prefer one field, and starve another.
        fields = self.mutator.sample_fields(self.rng)

        children = []
        for parent_index in self.rng.integers(len(parents), size=config.children):
            parent = parents[parent_index]
            num_mutations = int(self.rng.integers(config.mutations)) + 1
            # A specialist varies only this round's fields: the others go back to the run's task.
            specialise = self.rng.random() < config.specialists and self.level(parent) == 0
            task = self.mutator(parent.task, fields, num_mutations, self.rng, specialise)
            if task is None:
                continue
            key = _task_key(task)
            if key in known_tasks:
                continue
            known_tasks.add(key)
            children.append(self.new_pair(task.with_layout(self._child_layout_seed()), parent))
        return children

    def _child_layout_seed(self) -> int:
        if self.config.keep_layout:
            return self.first_layout_seed
        [seed] = draw_seeds(self.rng, 1)
        return seed

    def _admit_most_novel(self, children: Sequence[Pair]) -> None:
        """Go through the children from the most novel down, until enough have been admitted.

        Novelty is measured against every pair ever admitted, those of this round included.
        """
        if not children:
            return
        config = self.config
        descriptors = self._novelty_descriptors([*children, *self.pairs])
        waiting_rows = list(range(len(children)))
        admitted_rows = list(range(len(children), len(descriptors)))

        num_admitted = 0
        while waiting_rows and num_admitted < config.admissions:
            novelties = novelty(
                descriptors[waiting_rows], descriptors[admitted_rows], config.neighbours
            )
            most_novel_row = waiting_rows.pop(novelties.argmax())
            child = children[most_novel_row]
            # The child starts with the best agent there is, and must not be too easy for that one.
            best = self._best_starting_agent(child)
            if self._meets_minimal_criterion(best.score):
                self._admit_child(child, best)
                admitted_rows.append(most_novel_row)
                num_admitted += 1

    def _best_starting_agent(self, child: Pair) -> Candidate:
        """Find the active agent that is best on a child. Without transfer, take its parent's."""
        if self.config.transfer_every == 0:
            agent_state = self.restart_optimiser(child.agent_state)
            return Candidate(child.score, agent_state, str(child.parent), "direct")
        [best] = evaluate_candidates(self, [child], [-np.inf], self.config.proposals)
        return best

    def _admit_child(self, child: Pair, starting_agent: Candidate) -> None:
        child.agent_state = starting_agent.agent_state
        child.agent_from = starting_agent.source
        child.recent_scores = [starting_agent.score]
        child.champion = self.optimiser.policy(starting_agent.agent_state)
        if self.config.annecs:
            # ANNECS counts an environment only if no retired agent finds it too easy either.
            _, highest = self.config.criterion
            child.was_new = bool((self._retired_agent_scores([child]) <= highest).all())
        self.admit(child)

    def _novelty_descriptors(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Describe each pair's environment by a row of numbers, for novelty to compare."""
        config = self.config
        if config.novelty == "task":
            return task_encodings([pair.task for pair in pairs], config.scaled_novelty)
        active_scores = self._active_agent_scores(pairs)
        retired_scores = self._retired_agent_scores(pairs)
        return pata_ec(np.hstack([retired_scores, active_scores]), config.criterion)

    def _active_agent_scores(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Score every active agent from each pair's first start. The result is by [pair, agent]."""
        policies = [self.optimiser.policy(pair.agent_state) for pair in self.active]
        evaluations = [
            (policy, pair.task, pair.start_seeds[:1]) for pair in pairs for policy in policies
        ]
        return self.evaluate(evaluations).returns.reshape(len(pairs), -1)

    def _retired_agent_scores(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Score every retired agent from each pair's first start. The result is by [pair, agent].

        A retired agent no longer changes, so each score is played once and kept in the pair.
        """
        archive = [pair for pair in self.pairs if not pair.is_active]
        missing = [
            (retired, pair)
            for pair in pairs
            for retired in archive
            if retired.name not in pair.retired_agent_scores
        ]
        outcomes = self.evaluate(
            [(retired.champion, pair.task, pair.start_seeds[:1]) for retired, pair in missing]
        )
        for (retired, pair), [score] in zip(missing, outcomes.returns.tolist(), strict=True):
            pair.retired_agent_scores[retired.name] = score
        return np.array(
            [[pair.retired_agent_scores[retired.name] for retired in archive] for pair in pairs]
        )

    def _retire_surplus_pairs(self) -> None:
        """Retire the oldest pairs beyond `max_pairs`. Record holders stay, and are not counted."""
        record_holders = self._record_holders() if self.config.keep_records else set()
        retirement_order = [pair for pair in self.active if pair not in record_holders]
        if record_holders:
            # They go on breeding, so the other solved pairs have least left to give, and go first.
            retirement_order.sort(key=lambda pair: not pair.is_solved)
        self.retire(retirement_order[: -self.config.max_pairs])

    def _record_holders(self) -> set[Pair]:
        """Find, for each number that measures a task, the active solved pair with the most of it.

        The newest pair wins a tie, and a record must exceed the first task's number. Were these
        pairs retired, a line of descent would end whenever its next few children failed.
        """
        measures = {pair: pair.task.measure() for pair in reversed(self.active) if pair.is_solved}
        first_measures = self.pairs[0].task.measure()
        record_names = set()
        for numbers in measures.values():
            for name, value in numbers.items():
                # A name that ends in "_low" is the bottom of a range, and the top is the record.
                if value > first_measures[name] and not name.endswith("_low"):
                    record_names.add(name)
        return {max(measures, key=lambda pair: measures[pair][name]) for name in record_names}

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        summary = super().assess(rng)
        if self.config.annecs:
            courses = summary["courses"]
            summary["annecs"] = sum(
                pair.was_new and courses[pair.name]["solved"] for pair in self.pairs
            )
        summary["transfer_attempts"] = self.transfer_attempts
        summary["transfers_accepted"] = self.transfers.count
        summary["transfers"] = list(self.transfers.latest.values())
        return summary

    @override
    def state(self) -> dict[str, Any]:
        return {
            **super().state(),
            "transfer_attempts": self.transfer_attempts,
            "transfers": self.transfers.latest,
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.transfer_attempts = state["transfer_attempts"]
        self.transfers = TransferLog(state["transfers"])
        super().restore(state)


class EnhancedPOET(POET):
    """POET with novelty that needs no knowledge of the tasks, and a stricter transfer."""

    Config = EnhancedPOETConfig


def _task_key(task: Task) -> str:
    """Give a string that is the same for two tasks which differ only in their layout's seed."""
    return task.model_dump_json(exclude={"layout_seed"})
