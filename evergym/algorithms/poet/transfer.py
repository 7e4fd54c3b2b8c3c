"""Transfer: how agents are tried in other pairs' environments, and the log of those that won."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from evergym.algorithms.poet.pair import Pair
from evergym.algorithms.poet.population import Pairs


class Candidate(NamedTuple):
    """An agent from one pair that has been scored in the environment of another, the target."""

    score: float
    agent_state: Any
    """The agent, with its optimiser restarted, ready to go on training in the target."""

    source: str
    """The name of the pair that it came from."""

    kind: Literal["direct", "proposal"]
    """Whether it was scored as it was, or after one step of training in the target."""


def evaluate_candidates(
    population: Pairs, targets: Sequence[Pair], thresholds: Sequence[float], max_proposals: int
) -> list[Candidate]:
    """Find the best agent of any other active pair for each target, by direct or proposal transfer.

    All targets are handled together, so that their episodes share three large rollouts.

    Args:
        population: The pairs whose active agents are tried.
        targets: The pairs in whose environments they are tried.
        thresholds: For each target, the score that an agent must beat directly to get a proposal.
        max_proposals: How many agents get a proposal in each target, from the best down.
    """
    optimiser = population.optimiser
    candidates: dict[Pair, list[Candidate]] = {target: [] for target in targets}

    # Direct transfers: score every other agent in each target, as it is.
    policies = {source: optimiser.policy(source.agent_state) for source in population.active}
    attempts = [
        (source, target) for target in targets for source in policies if source is not target
    ]
    scores = population.mean_returns([(policies[source], target) for source, target in attempts])
    for (source, target), score in zip(attempts, scores, strict=True):
        agent_state = population.restart_optimiser(source.agent_state)
        candidates[target].append(Candidate(score, agent_state, source.name, "direct"))

    # Proposal transfers: train the best of those for one step in the target, and score them again.
    shortlist = []
    for target, threshold in zip(targets, thresholds, strict=True):
        best_first = sorted(candidates[target], key=lambda candidate: -candidate.score)
        for direct in best_first[:max_proposals]:
            if direct.score > threshold:
                shortlist.append((direct, target))
    steps = population.train_step([(direct.agent_state, target) for direct, target in shortlist])
    proposals = [
        (trained_state, direct.source, target)
        for (trained_state, _), (direct, target) in zip(steps, shortlist, strict=True)
    ]
    scores = population.mean_returns(
        [(optimiser.policy(trained_state), target) for trained_state, _, target in proposals]
    )
    for (trained_state, source_name, target), score in zip(proposals, scores, strict=True):
        agent_state = population.restart_optimiser(trained_state)
        candidates[target].append(Candidate(score, agent_state, source_name, "proposal"))

    return [max(candidates[target], key=lambda candidate: candidate.score) for target in targets]


@dataclass
class TransferLog:
    """The transfers that were accepted."""

    latest: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each source, target and kind: the latest such transfer, and how many there have been.

    The most recent comes last. Earlier ones are only counted, so a long run's log stays small.
    """

    @property
    def count(self) -> int:
        """The number of transfers that were ever accepted."""
        return sum(transfer["count"] for transfer in self.latest.values())

    def record(self, winner: Candidate, target: Pair, run_steps: int) -> None:
        """Note that `winner` is about to replace the target's agent, `run_steps` into the run."""
        key = f"{winner.source} {target.name} {winner.kind}"
        previous = self.latest.pop(key, None)
        self.latest[key] = {
            "source": winner.source,
            "target": target.name,
            "kind": winner.kind,
            "steps": run_steps,
            "before": target.score,
            "after": winner.score,
            "count": 1 if previous is None else previous["count"] + 1,
        }
