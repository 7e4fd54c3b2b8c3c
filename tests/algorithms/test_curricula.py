"""ACCEL, the direct path, CPPN terrain, suites and POET's controls."""

import json
import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import HARDCORE, SINGLE, TINY_POET, WALKER, files_of, walking_policy
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.algorithms.ppo.accel import ACCEL
from evergym.cli.main import main
from evergym.core.environment import Environment
from evergym.registry.environments import default_task
from evergym.rollout.jobs import Stall

SEEDS = st.integers(0, 2**32)


class Stakes(evergym.Task):
    size: int = 0
    mutable: ClassVar = ("size",)

    def mutate(self, rng, fields=None):
        return self.replace(size=int(np.clip(self.size + rng.choice([-1, 1]), 0, 20)))


class Lottery(evergym.Simulator):
    """Nothing that the agent does matters. The TD errors are largest at a size of 8."""

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, num_lanes, task, **_):
        super().__init__(num_lanes, task)
        self.observations, self.steps = np.zeros((num_lanes, 1), "f"), np.zeros(num_lanes)
        self.stakes = np.zeros(num_lanes)

    def seed(self, lane, seed):
        pass

    def advance(self, orders, actions):
        for lane in np.flatnonzero(orders == evergym.RESET):
            self.steps[lane], self.stakes[lane] = 0, 1.5 ** -abs(self.tasks[lane].size - 8)
        self.steps += orders == evergym.STEP
        self.rewards[:] = self.stakes * np.where(self.steps % 4 < 2, 1, -1)
        self.terminated[:] = self.steps >= 7 + np.arange(self.num_lanes) % 5


def lottery(**settings):
    rollout = evergym.Rollout(Environment("lottery", Lottery, Stakes(), {}, 20), 1)
    small = {"num_envs": 8, "n_steps": 16, "batch_size": 128, "n_epochs": 1, "scored_together": 8}
    return ACCEL(ACCEL.Config(**small | settings), rollout, np.random.default_rng(0))


def test_accel_edits_its_way_to_the_tasks_with_the_largest_value_loss():
    accel = lottery(buffer_size=5, normalise_rewards=False, gae_lambda=0)
    for _ in range(30):
        accel.iterate()
    sizes = [task.size for task in accel.buffer.tasks]
    assert 8 in sizes
    assert 5 <= min(sizes) <= max(sizes) <= 11


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_replayed_episode_is_scored_over_its_own_steps_and_was_scored_before(recurrent):
    accel = lottery(recurrent=recurrent)
    rollout_buffer = accel.learner.model.rollout_buffer
    score_replayed_tasks = accel._score_replayed_tasks
    compute_advantages = rollout_buffer.compute_returns_and_advantage
    scores = []
    advantages = []
    was_in_buffer = []

    def record_scores():
        scored = score_replayed_tasks()
        scores.extend(score for _, score in scored)
        return scored

    def record_task():
        task = accel.sample_task()
        was_in_buffer.append(task in accel.buffer.tasks)
        return task

    def record_advantages(**arguments):
        compute_advantages(**arguments)
        advantages.append(rollout_buffer.advantages.copy())

    accel._score_replayed_tasks = record_scores
    accel.task_sampler.sample_task = record_task
    rollout_buffer.compute_returns_and_advantage = record_advantages
    for _ in range(3):
        accel.iterate()
    expected = [
        lane_advantages[first : first + 7 + lane % 5].clip(min=0).mean()
        for lane, lane_advantages in enumerate(np.vstack(advantages).T)
        for first in range(0, 48 - (6 + lane % 5), 7 + lane % 5)
    ]
    assert sorted(scores) == pytest.approx(sorted(expected), abs=1e-6)
    assert was_in_buffer
    assert all(was_in_buffer)
    assert accel.rollout.steps > 3 * 128


def test_a_stall_cuts_only_an_episode_that_has_stopped_gaining():
    rollout = evergym.Rollout(evergym.environment(WALKER, max_episode_steps=900))
    walker = walking_policy()
    policies = (
        walker,
        replace(walker, weights=0 * walker.weights),
        replace(walker, weights=-walker.weights),
    )
    jobs = [evergym.Job(policy, rollout.env.task, seed) for policy in policies for seed in range(3)]
    cut = rollout.run(jobs, stall=Stall(100, 2))
    for episode, length, stalled in zip(
        rollout.record(jobs), cut.lengths, cut.stalled, strict=True
    ):
        record, since = 0, 0
        for step, total in enumerate(np.cumsum(episode.rewards), 1):  # noqa: B007
            record, since = (total, 0) if total >= record + 2 else (record, since + 1)
            if since == 100:
                break
        assert (length, stalled) == (step, step < len(episode.rewards))
    assert 0 < cut.stalled.sum() < len(jobs)


@given(SEEDS, st.sampled_from(["walker", HARDCORE, SINGLE, "evergym/Minecraft2D-v0"]))
def test_a_direct_path_only_nears_its_target_and_gets_there(seed, env):
    rng = np.random.default_rng(seed)
    target = default_task(WALKER if env == "walker" else env)
    target = target if env == HARDCORE else target.sample(rng)

    def gaps(task):
        return abs(np.hstack([np.subtract(dict(task)[n], dict(target)[n]) for n in task.mutable]))

    task = target.origin()
    for _ in range(200):
        before, task = task, task.towards(target, rng)
        assert (gaps(task) <= gaps(before)).all()
    assert task == target


def test_a_cppn_is_its_formula_joined_to_the_start_pad():
    task = evergym.WalkerTask(cppn=[("sin", 0, 3, 1, 0.5), ("square", 1, 2, 0, -0.25)])
    ground = task.outline()[0][:200, 1]
    waves = [math.sin(3 * math.pi * (2 * point / 199 - 1) + 1) for point in range(19, 200)]
    heights = np.array([0.5 * wave - wave**2 for wave in waves])
    assert ground[19:] - ground[0] == pytest.approx(heights - heights[0], abs=1e-4)
    assert task.measure()["relief"] == pytest.approx(np.ptp(heights) * 30 / 14, abs=0.01)
    with pytest.raises(evergym.EvergymError, match="an earlier node"):
        evergym.WalkerTask(cppn=[("sin", 1, 3, 1, 0.5)])


@given(SEEDS)
def test_a_cppn_grows_and_stays_a_course(seed):
    rng, task = np.random.default_rng(seed), evergym.WalkerTask(roughness=2)
    for _ in range(60):
        task = task.mutate(rng, ["cppn"])
    assert task == evergym.WalkerTask(**json.loads(task.model_dump_json()))
    assert 1 <= len(task.cppn) < 20
    assert np.isfinite(task.outline()[0]).all()


@pytest.fixture(scope="module")
def poles(tmp_path_factory):
    short = {"steps": 300_000, "max_episode_steps": 100, "goal": 100, "parent_score": 100}
    out = tmp_path_factory.mktemp("poles")
    return evergym.train(
        "poet", SINGLE, out, criterion=(5, 99), mutations=60, report=False, **short
    )


def test_courses_export_as_a_suite(poles, tmp_path, capsys):
    file = tmp_path / "suite.json"
    assert main(["export-suite", str(poles.path), "--out", str(file)]) == 0
    solved = [name for name in poles.summary["ranking"] if poles.summary["courses"][name]["solved"]]
    result = evergym.evaluate(poles, 2, suite=file, policy="course-0")
    assert [*result["tests"]] == solved != ["course-0"]
    for name, test in result["tests"].items():
        alone = evergym.evaluate(poles, 1, policy="course-0", task=poles.environment(name).task)
        assert test["mean"] == alone["mean"]
    file.write_text(file.read_text().replace("\n", "\r\n"), "utf-8-sig")
    for suite in file, poles:
        assert (
            evergym.evaluate(poles, 2, suite=suite, policy="course-0")["tests"] == result["tests"]
        )
    assert main(["eval", str(poles.path), "--suite", str(file), "--episodes", "1"]) == 0
    assert solved[0] in capsys.readouterr().out
    walker = evergym.train("es", WALKER, tmp_path / "w", steps=1, population=2, report=False)
    assert len(evergym.evaluate(walker, 1, suite="accel")["tests"]) == 6
    for call, cause in [
        (lambda: evergym.evaluate(walker, suite=file), "another family"),
        (lambda: evergym.evaluate(walker, suite="acel"), "did you mean 'accel'"),
        (lambda: evergym.evaluate(poles, suite=poles.folder.config), "is damaged"),
        (lambda: evergym.export_suite(walker), "has no courses"),
        (lambda: evergym.controls(poles, "course-999"), "unknown course"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause):
            call()


def test_controls_get_the_steps_of_the_ancestry_and_go_on_where_they_stopped(poles, tmp_path):
    picture = evergym.controls(poles, out=tmp_path, repeats=1, progress=False)
    result, before = json.loads((tmp_path / "controls.json").read_text()), picture.read_bytes()
    assert [*result["controls"]] == ["scratch-0", "direct-0", "no-transfer"]
    scratch, direct, alone = (evergym.Run(tmp_path / name) for name in result["controls"])
    steps = result["target"]["steps_to_solve"] or result["target"]["ancestry_steps"]
    assert scratch.config.steps == direct.config.steps == steps < poles.summary["steps"]
    assert [c["task"] for c in scratch.summary["courses"].values()] == [result["target"]["task"]]
    assert direct.environment("course-0").task == poles.environment("course-0").task
    assert not alone.summary["transfer_attempts"]
    policies = files_of(direct.folder.policies)
    assert evergym.controls(poles, out=tmp_path, repeats=1).read_bytes() == before
    assert files_of(direct.folder.policies) == policies


def test_the_direct_path_has_a_report_and_no_path_leads_to_a_cppn(tmp_path):
    tiny = {name: TINY_POET[name] for name in ("population", "max_episode_steps", "parent_score")}
    run = evergym.train(
        "direct-curriculum", WALKER, tmp_path / "a", steps=20_000, stump=0.4, **tiny
    )
    assert run.environment(f"course-{len(run.summary['courses']) - 1}").task.stump == (0.4, 0.4)
    assert "reached, and not solved" in run.folder.report.read_text()
    with pytest.raises(evergym.EvergymError, match="no direct path"):
        evergym.train("direct-curriculum", WALKER, tmp_path / "b", cppn=[("sin", 0, 1, 0, 1)])
