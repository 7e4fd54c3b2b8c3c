"""POET's rules on a world whose scores are known, and the whole loop on the walker."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import TINY_POET, WALKER

import evergym
from evergym.algorithms.poet.config import POETConfig
from evergym.algorithms.poet.loop import POET
from evergym.algorithms.poet.novelty import novelty
from evergym.core.environment import Environment


class Target(evergym.Task):
    at: float = 0
    luck: float = 1  # the chance that a good shot counts as a success
    mutable: ClassVar = ("at",)

    def mutate(self, rng, fields=None):
        return self.replace(at=self.at + rng.choice([0, 0.25, 1, 2, 4]))


class Archery(evergym.Simulator):
    """One step. The score is 320, less 100 for each unit between the action and the target."""

    def __init__(self, num_lanes, task, **_):
        super().__init__(num_lanes, task)
        self.observation_space, self.action_space = Box(0, 1, (1,)), Box(-np.inf, np.inf, (1,))
        self.observations, self.draws = np.zeros((num_lanes, 1), "f"), np.zeros(num_lanes)

    def seed(self, lane, seed):
        self.draws[lane] = seed % 1000 / 1000

    def advance(self, orders, actions):
        self.terminated[:] = orders == evergym.STEP
        for lane in np.flatnonzero(self.terminated):
            self.rewards[lane] = 320 - 100 * abs(actions[lane, 0] - self.tasks[lane].at)
            self.success[lane] = (
                self.rewards[lane] >= 230 and self.draws[lane] < self.tasks[lane].luck
            )


def archers(*pairs, **settings):
    """POET with a pair for each (target, aim)."""
    rollout = evergym.Rollout(Environment("archery", Archery, Target(), {}, 1))
    config = POETConfig(
        **{"hidden": (), "population": 8, "normalise": False, "children": 60, **settings}
    )
    poet = POET(config, rollout, np.random.default_rng(0))
    template = poet.pairs.pop().climber
    for at, aim in pairs:
        poet._admit(
            poet._candidate(
                Target(at=at), replace(template, weights=np.float32([0, aim]), age=9), None
            )
        )
        poet.pairs[-1].score = 320 - 100 * abs(at - aim)
    return poet


def test_novelty_is_the_mean_distance_to_the_nearest():
    archive = [Target(at=at) for at in (0, 1, 2, 10)]
    assert novelty([Target(at=0), Target(at=7)], archive, 2, False).tolist() == [0.5, 4]


def test_scaled_novelty_ignores_units():
    def novelties(unit, scaled):
        tasks = [Target(at=unit * at, luck=luck) for at, luck in [(3, 0), (1, 1), (0, 0), (2, 0)]]
        return novelty(tasks[:2], tasks[2:], 1, scaled)

    assert novelties(1, True) == pytest.approx(novelties(100, True))
    assert novelties(1, False) != pytest.approx(novelties(100, False))


@pytest.mark.parametrize(
    ("pairs", "admitted"),
    [
        ([(0, 0)], [2, 1, 0.25]),  # by novelty; 0 is a repeat, and 4 is too hard
        ([(0, 1.25)], []),  # the parent scores under 200
        ([(0, 0.9)], [2, 0.25]),  # 1 is too easy for the parent
        ([(0, 0), (-9, 2)], [1, 0.25]),  # 2 is too easy for the other agent
    ],
)
def test_reproduction(pairs, admitted):
    poet = archers(*pairs, admissions=9, proposals=0, neighbours=1)
    poet._reproduce()
    children = poet.pairs[len(pairs) :]
    assert [child.task.at for child in children] == admitted
    assert all(child.parent == "course-0" and child.climber.age == 0 for child in children)


def test_a_child_starts_with_the_best_agent_and_the_oldest_pair_retires():
    poet = archers((0, 0), (-9, 1.5), max_pairs=2)
    poet._reproduce()
    assert [pair.name for pair in poet.active] == ["course-1", "course-2"]
    assert (poet.pairs[2].task.at, poet.pairs[2].parent, poet.pairs[2].agent_from) == (
        2,
        "course-0",
        "course-1",
    )


def test_only_a_strictly_better_agent_transfers_and_its_optimiser_restarts():
    poet = archers((0, 1), (2, 0.5), (1, 1), proposals=0)
    poet._transfer()
    assert [(t["source"], t["target"], t["kind"]) for t in poet.transfers] == [
        ("course-1", "course-0", "direct"),
        ("course-0", "course-1", "direct"),
    ]
    assert [(pair.climber.weights[1], pair.climber.age) for pair in poet.pairs] == [
        (0.5, 0),
        (1, 0),
        (1, 9),
    ]


def test_a_proposal_wins_where_a_direct_transfer_only_ties():
    poet = archers((0, 1), (1, 1), learning_rate=0.1)
    poet._transfer()
    [transfer] = poet.transfers
    assert (transfer["target"], transfer["kind"]) == ("course-0", "proposal")
    assert transfer["after"] == pytest.approx(230, abs=0.01)


def test_a_lucky_success_counts_for_the_paper_only():
    poet = archers((0, 0), (0, 0), (5, 0), check_every=1, transfer_every=0)
    poet.pairs[0].task, poet.pairs[0].starts = Target(luck=0.2), [0]
    poet.iterate()
    found = poet.assess(np.random.default_rng(0))
    verdicts = [(course["paper_solved"], course["solved"]) for course in found["courses"].values()]
    assert verdicts == [(True, False), (True, True), (False, False)]
    assert found["policy"] == next(iter(poet.agents())) == "course-1"


def test_a_short_run_on_the_walker_reaches_every_path(tmp_path):
    run = evergym.train("poet", WALKER, tmp_path, steps=100_000, **TINY_POET)
    courses, transfers = run.summary["courses"], run.summary["transfers"]
    assert {transfer["kind"] for transfer in transfers} == {"direct", "proposal"}
    assert all(transfer["after"] > transfer["before"] for transfer in transfers)
    assert len(transfers) < run.summary["transfer_attempts"]
    assert sum(course["retired"] is None for course in courses.values()) == 3 < len(courses)
    assert not any(courses["course-0"]["contains"].values())
    assert run.policy_names == sorted([*courses, "default"])
    assert (run.policy().weights == run.policy(run.summary["policy"]).weights).all()
    assert run.environment("course-2").task == evergym.WalkerTask(**courses["course-2"]["task"])
    page = run.folder.report.read_text("utf-8")
    assert page.count('class="rose"') == page.count('class="profile"') == len(courses)
    assert all(part in page for part in ["Family tree", "Every transfer", "data:video/mp4"])
