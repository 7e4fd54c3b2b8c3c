"""POET's rules on a world whose scores are known, and the whole loop on the walker."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import DOUBLE, HEXAPOD, LARGE, SINGLE, SMALL, TINY_POET, WALKER

import evergym
from evergym.algorithms.poet.algorithm import POET
from evergym.algorithms.poet.config import POETConfig
from evergym.algorithms.poet.novelty import novelty, pata_ec, task_encodings
from evergym.core.environment import Environment
from evergym.core.optimiser import Climb
from evergym.curricula.mutation import Mutator
from evergym.storage.arrays import pack


class Target(evergym.Task):
    at: float = 0
    luck: float = 1  # the chance that a good shot counts as a success
    mutable: ClassVar = ("at",)

    def mutate(self, rng, fields=None):
        return self.replace(at=self.at + rng.choice([0, 0.25, 1, 2, 4]))


class Archery(evergym.Simulator):
    """One step. The score is 320, less 100 for each unit between the action and the target."""

    def __init__(self, num_lanes, task, bounded=False, **_):
        super().__init__(num_lanes, task)
        self.observation_space = Box(0, 1, (1,))
        self.action_space = Box(-9, 9, (1,)) if bounded else Box(-np.inf, np.inf, (1,))
        self.observations = np.zeros((num_lanes, 1), "f")
        self.draws = np.zeros(num_lanes)

    def seed(self, lane, seed):
        self.draws[lane] = seed % 1000 / 1000

    def state(self):
        return {"draws": self.draws.copy()}

    def restore(self, state):
        self.draws[:] = state["draws"]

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
    poet.pairs.pop()
    for at, aim in pairs:
        pair = poet.new_pair(Target(at=at), None)
        pair.agent_state = replace(pair.agent_state, weights=np.float32([0, aim]), num_updates=9)
        pair.champion = poet.optimiser.policy(pair.agent_state)
        pair.recent_scores = [320 - 100 * abs(at - aim)]
        poet.admit(pair)
    return poet


def test_novelty_is_the_mean_distance_to_the_nearest():
    assert novelty(np.c_[[0, 7]], np.c_[[0, 1, 2, 10]], 2).tolist() == [0.5, 4]


def test_scaled_numbers_ignore_units():
    def numbers(unit, scaled):
        tasks = [Target(at=unit * at, luck=luck) for at, luck in [(3, 0), (1, 1), (0, 0), (2, 0)]]
        return task_encodings(tasks, scaled)

    assert numbers(1, True) == pytest.approx(numbers(100, True))
    assert numbers(1, False) != pytest.approx(numbers(100, False))


def test_pata_ec_ranks_the_agents_within_each_task_after_clipping():
    scores = np.array([[100, 400, 310], [10, 200, -50], [60, 70, 80]])
    expected = [[-0.5, 0.25, 0.25], [-0.25, 0.5, -0.25], [-0.5, 0, 0.5]]
    assert pata_ec(scores, (50, 300)).tolist() == expected


@pytest.mark.parametrize(("measure", "picked"), [("task", 2), ("pata-ec", 1)])
def test_pata_ec_prefers_the_task_that_orders_the_agents_anew(measure, picked):
    """Aims of 0, 0.9 and 2.7 come in one order at 0 and 0.25, and in the other at 2 and 3.3."""
    poet = archers((0, 0), (0, 0.9), (3.3, 2.7), novelty=measure, proposals=0, neighbours=1)
    poet.retire(poet.pairs[1:])
    poet.mutate_environments()
    assert poet.pairs[-1].task.at == picked


def test_annecs_counts_tasks_that_were_new_to_all_and_then_solved():
    settings = {"admissions": 9, "proposals": 0, "annecs": True, "check_every": 1, "sigma": 1e-9}
    poet = archers((0, 0), (9, 1), **settings, learning_rate=1e-9, transfer_every=99)
    poet.retire(poet.pairs[1:])
    poet.mutate_environments()
    # The retired agent finds 1 too easy. Nobody solves 2.
    assert {p.task.at: p.was_new for p in poet.pairs[2:]} == {2: True, 1: False, 0.25: True}
    assert poet.iterate()["annecs"] == poet.assess(np.random.default_rng(0))["annecs"] == 1


@pytest.mark.parametrize(("best", "transfers"), [(260, 1), (280, 0)])
def test_a_strict_transfer_must_beat_the_last_five_scores_before_any_step(best, transfers):
    poet = archers((0, 1), (0.5, 0.5), strict_transfer=True, learning_rate=0.3)
    poet.pairs[0].recent_scores = [best, 220]
    poet.attempt_transfers()
    assert len(poet.transfers.latest) == transfers
    # Two direct tries; then, for one that scores 270, an ES step and its score.
    assert poet.rollout.steps == 2 + transfers * 9


def test_a_solved_pair_rests_and_still_breeds():
    poet = archers((0, 0), (5, 0), rest=True, check_every=1, transfer_every=0, learning_rate=1e-6)
    assert [[*poet.iterate()["scores"]] for _ in range(2)] == [
        ["course-0", "course-1"],
        ["course-1"],
    ]
    poet.retire(poet.pairs[1:])
    assert [*poet.iterate()["scores"]] == ["course-2"]
    assert [pair.ancestry_steps for pair in poet.pairs] == [8, 16, 16]


def test_the_record_holder_stays_and_other_solved_pairs_retire_before_older_unsolved_ones():
    poet = archers((0, 0), (9, 0), (7, 7), (3, 3), keep_records=True, max_pairs=1, parent_score=999)
    for pair in poet.pairs:
        pair.succeeds = True
    poet.check_solved(poet.pairs)
    poet.mutate_environments()
    assert [pair.task.at for pair in poet.active] == [9, 7]


@pytest.mark.parametrize("roughness", [4, 5])
def test_a_round_mutates_one_field_of_one_layout_and_builds_on_a_challenging_parent(roughness):
    config = POETConfig(
        mutate=("roughness", "gap"), fields_at_once=1, specialists=1, keep_layout=True, children=9
    )
    poet = POET(config, evergym.Rollout(evergym.environment(WALKER)), np.random.default_rng(0))
    poet.admit(poet.new_pair(evergym.WalkerTask(roughness=roughness, layout_seed=0), None))
    rounds = [[child.task for child in poet._breed_children(poet.pairs[1:])] for _ in range(8)]
    layout_seeds = {task.layout_seed for tasks in rounds for task in tasks}
    assert layout_seeds == {poet.pairs[0].task.layout_seed}
    with_gaps = [tasks for tasks in rounds if any(task.gap[1] for task in tasks)]
    assert 0 < len(with_gaps) < 8
    # The run's own task has a roughness of 1.
    assert {task.roughness for tasks in with_gaps for task in tasks} == {5 if roughness == 5 else 1}


def test_a_specialist_keeps_only_the_field_that_it_mutates():
    mutate = Mutator(
        evergym.Rollout(evergym.environment(WALKER, {"roughness": 0})), ("gap", "stump"), 1, ""
    )
    parent = evergym.WalkerTask(gap=5, stump=3, stair_height=1)
    rng = np.random.default_rng(0)
    children = [
        mutate(parent, mutate.sample_fields(rng), 1, rng, specialise=True) for _ in range(9)
    ]
    hard_fields = {(child.gap[1] > 4, child.stump[1] > 2) for child in children}
    assert hard_fields == {(True, False), (False, True)}
    for child in children:
        assert child.stair_height == (1, 1)
        assert (0, 0) in (child.gap, child.stump)


def test_without_transfer_a_child_keeps_its_parents_agent():
    poet = archers((0, 0), (-9, 1.5), transfer_every=0)
    poet.mutate_environments()
    assert (poet.pairs[2].task.at, poet.pairs[2].agent_from) == (2, "course-0")


def test_the_state_stops_growing_with_the_archive():
    poet = archers((0, 1), (2, 0), (1, 1), transfer_every=1, parent_score=999)
    sizes = []
    for iterations in 20, 180:
        for _ in range(iterations):
            poet.pairs[0].agent_state = poet.pairs[1].agent_state
            transfers = poet.iterate()["transfers"]
        sizes.append(len(pack(poet.state())))
    assert transfers > 200
    assert sizes[1] < 1.2 * sizes[0]


@pytest.mark.parametrize(
    ("optimiser", "settings"),
    [
        ("es", {"hidden": (), "population": 8, "learning_rate": 0.05, "normalise": False}),
        ("cma-es", {"hidden": (), "sigma": 0.3}),
        (
            "ppo",
            {"hidden": (), "num_envs": 32, "n_steps": 2, "batch_size": 64, "learning_rate": 0.03},
        ),
    ],
)
def test_each_optimiser_takes_each_agent_to_its_own_target(optimiser, settings):
    rollout = evergym.Rollout(
        Environment("archery", Archery, Target(), {"bounded": optimiser == "ppo"}, 1), 1
    )
    config = POETConfig(optimiser=optimiser, optimiser_settings=settings)
    inner = POET(config, rollout, np.random.default_rng(0)).optimiser
    first = inner.first()
    before = pack({"first": inner.saved(first)})
    states = [first, first]
    tasks = [Target(at=1), Target(at=-1)]
    steps = 0
    for _ in range(25):
        requests = [Climb(state, task, None) for state, task in zip(states, tasks, strict=True)]
        results = inner.step(requests)
        states = [state for state, _ in results]
        steps += sum(result.steps for result in results)
    aims = [inner.policy(inner.restarted(state, 0.5)).predict([0])[0].item() for state in states]
    assert aims == pytest.approx([1, -1], abs=0.3)
    assert steps == rollout.steps
    assert pack({"first": inner.saved(first)}) == before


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
    poet.mutate_environments()
    children = poet.pairs[len(pairs) :]
    assert [child.task.at for child in children] == admitted
    assert all(
        child.parent == "course-0" and child.agent_state.num_updates == 0 for child in children
    )


def test_a_child_starts_with_the_best_agent_and_the_oldest_pair_retires():
    poet = archers((0, 0), (-9, 1.5), max_pairs=2)
    poet.mutate_environments()
    assert [pair.name for pair in poet.active] == ["course-1", "course-2"]
    assert (poet.pairs[2].task.at, poet.pairs[2].parent, poet.pairs[2].agent_from) == (
        2,
        "course-0",
        "course-1",
    )


def test_only_a_strictly_better_agent_transfers_and_its_optimiser_restarts():
    poet = archers((0, 1), (2, 0.5), (1, 1), proposals=0)
    poet.attempt_transfers()
    assert [(t["source"], t["target"], t["kind"]) for t in poet.transfers.latest.values()] == [
        ("course-1", "course-0", "direct"),
        ("course-0", "course-1", "direct"),
    ]
    assert [(pair.agent_state.weights[1], pair.agent_state.num_updates) for pair in poet.pairs] == [
        (0.5, 0),
        (1, 0),
        (1, 9),
    ]


def test_a_proposal_wins_where_a_direct_transfer_only_ties():
    poet = archers((0, 1), (1, 1), learning_rate=0.1)
    poet.attempt_transfers()
    [transfer] = poet.transfers.latest.values()
    assert (transfer["target"], transfer["kind"]) == ("course-0", "proposal")
    assert transfer["after"] == pytest.approx(230, abs=0.01)


def test_a_lucky_success_counts_for_the_paper_only():
    poet = archers((0, 0), (0, 0), (5, 0), check_every=1, transfer_every=0)
    poet.pairs[0].task = Target(luck=0.2)
    poet.pairs[0].start_seeds = [0]
    poet.iterate()
    summary = poet.assess(np.random.default_rng(0))
    solved = [(course["paper_solved"], course["solved"]) for course in summary["courses"].values()]
    assert solved == [(True, False), (True, True), (False, False)]
    assert summary["policy"] == next(iter(poet.agents())) == "course-1"


def test_a_short_run_on_the_walker_reaches_every_path(tmp_path):
    run = evergym.train("poet", WALKER, tmp_path, steps=100_000, **TINY_POET)
    courses = run.summary["courses"]
    transfers = run.summary["transfers"]
    assert {transfer["kind"] for transfer in transfers} == {"direct", "proposal"}
    assert all(transfer["after"] > transfer["before"] for transfer in transfers)
    assert len(transfers) < run.summary["transfer_attempts"]
    assert sum(course["retired"] is None for course in courses.values()) == 3 < len(courses)
    assert not any(courses["course-0"]["contains"].values())
    assert run.policy_names == sorted([*courses, "default"])
    assert (run.policy().weights == run.policy(run.summary["policy"]).weights).all()
    assert run.environment("course-2").task == evergym.WalkerTask(**courses["course-2"]["task"])
    page = run.folder.report.read_text("utf-8")
    assert 1 + page.count('class="rose"') == page.count('class="profile"') == len(courses)
    assert all(
        part in page for part in ["Family tree", "The transfers as a table", "data:video/mp4"]
    )


@pytest.mark.parametrize("env", [SINGLE, DOUBLE, HEXAPOD, SMALL, LARGE])
@pytest.mark.parametrize("algorithm", ["poet", "enhanced-poet"])
def test_every_family_has_a_preset_that_breeds(tmp_path, env, algorithm):
    lenient = {"parent_score": -99, "criterion": (-99, 9999), "reproduce_every": 1, "children": 4}
    if env not in (SINGLE, DOUBLE):
        lenient["optimiser_settings"] = {"num_envs": 2, "n_steps": 2, "batch_size": 4}
    run = evergym.train(
        algorithm,
        env,
        tmp_path,
        callbacks=[lambda row: row["iteration"] < 3],
        max_episode_steps=4,
        report=False,
        **lenient,
    )
    assert len({str(course["task"]) for course in run.summary["courses"].values()}) >= 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimiser": "cmaes"}, "did you mean 'cma-es'"),
        ({"optimiser": "ppo", "sigma": 0.5}, "sigma is a setting of es"),
        ({"optimiser": "ppo", "optimiser_settings": {"n_step": 4}}, "did you mean 'n_steps'"),
        ({"mutate": ["cppn", "gap"]}, "no other field"),
    ],
)
def test_refusals(tmp_path, settings, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        evergym.train("poet", WALKER, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
