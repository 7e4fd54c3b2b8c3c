"""Dynamic programming and estimation-exploration."""

import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pole_oracle
import pytest
from helpers import DOUBLE, SINGLE, WALKER
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import evergym
from evergym.algorithms.model_based.dynamic_programming.mdp import TERMINAL, Counts, value_iteration
from evergym.algorithms.model_based.estimation_exploration.algorithm import EstimationExploration
from evergym.algorithms.model_based.estimation_exploration.config import EstimationExplorationConfig
from evergym.algorithms.model_based.real_system import RealSystem
from evergym.algorithms.model_based.termination import TerminationLimits
from evergym.evaluation.value_panel import ValuePanel

DP = "dynamic-programming"
EE = "estimation-exploration"
LINEAR = {"hidden": [], "biases": False, "sigma": 3, "calm": 10}


def learner(env, seed=0, **settings):
    rollout = evergym.Rollout(env, 1)
    return EstimationExploration(
        EstimationExplorationConfig(**LINEAR, **settings), rollout, np.random.default_rng(seed)
    )


@given(st.integers(0, 2**32))
def test_value_iteration_finds_the_best_of_all_policies(seed):
    rng = np.random.default_rng(seed)
    cells, actions = np.tile(np.indices((3, 2)).reshape(2, -1), 4)
    counts = Counts(
        cells, actions, rng.normal(size=24), rng.integers(TERMINAL, 3, 24), rng.random(24) + 0.1
    )
    moves = np.zeros((3, 2, 4))
    rewards = np.zeros((3, 2))
    for cell, action, reward, target, weight in zip(*counts, strict=True):
        moves[cell, action, target] += weight
        rewards[cell, action] += weight * reward
    rewards = rewards / moves.sum(2)
    moves = (moves / moves.sum(2, keepdims=True))[..., :3]
    values = [
        np.linalg.solve(np.eye(3) - 0.9 * moves[range(3), policy], rewards[range(3), policy])
        for policy in itertools.product((0, 1), repeat=3)
    ]
    best = value_iteration(counts, 3, 2, 0.9).max(axis=1)
    assert best == pytest.approx(np.max(values, axis=0), abs=1e-4)


def test_the_learned_termination_limits_are_the_real_ones():
    rollout = evergym.Rollout(evergym.environment(SINGLE))
    real = RealSystem(rollout, np.random.default_rng(0))
    for _ in range(60):
        real.play(EstimationExplorationConfig().zero_policy(rollout), explore=1)
    termination = TerminationLimits.learn(real.transitions)
    assert termination.limits[:, 2] == pytest.approx(np.radians([-36, 36]), abs=0.01)
    assert np.isinf(np.delete(termination.limits, 2, axis=1)).all()
    assert (
        termination.crossed(real.transitions.next_observations)[0] == real.transitions.terminated
    ).all()


def test_dynamic_programming_balances_one_pole(tmp_path):
    run = evergym.train(DP, SINGLE, tmp_path, steps=500_000, report=False)
    assert (run.summary["solved"], run.summary["score"]) == (True, 100_000)
    assert run.summary["attempts"] == len(run.metrics) <= 10
    policy = evergym.load_policy(run)
    table = policy.weights.reshape(*policy.network.grid, 2)
    env = gym.make(SINGLE, pushes=2)
    observation, _ = env.reset()
    for _ in range(500):
        cell = tuple(map(np.digitize, observation, run.config.settings["edges"], strict=True))
        assert policy.predict(observation)[0] == table[cell].argmax()
        observation, _, terminated, _, _ = env.step(table[cell].argmax())
        assert not terminated

    evergym.watch(run, tmp_path / "a.gif", max_episode_steps=6)
    with Image.open(tmp_path / "a.gif") as film:
        assert film.width > 1000


def test_the_lit_cell_follows_the_observation():
    box = gym.spaces.Box(-9, 9, (2,))
    table = evergym.Network(box, gym.spaces.Discrete(2), (), edges=[[0], [0]])
    panel = ValuePanel(evergym.Policy(table, np.arange(8, dtype="f")), None)

    def light(observation):
        picture = panel.beside(np.zeros((1, 0, 3), np.uint8), np.array([observation]))
        return np.argwhere((picture == [255, 0, 0]).all(axis=2)).mean(axis=0)

    assert np.sign((light([1, -1]) - light([-1, -1])).round(-1)).tolist() == [0, 1]
    assert np.sign((light([-1, 1]) - light([-1, -1])).round(-1)).tolist() == [-1, 0]


@pytest.mark.parametrize("algorithm", [DP, EE])
def test_they_learn_another_packages_environment(tmp_path, algorithm):
    callbacks = [lambda row: row["iteration"] < 15]
    run = evergym.train(algorithm, "CartPole-v1", tmp_path, callbacks=callbacks, report=False)
    assert run.summary["score"] > 150


@pytest.mark.parametrize("tests", ["best", "disagreement"])
@pytest.mark.parametrize("simulator", ["equations", "learned"])
def test_it_solves_a_black_box_and_counts_every_episode(simulator, tests):
    secret = evergym.DoublePoleTask(half_length_1=0.36, half_length_2=0.064, cart_mass=0.7)
    resets = []

    class Sealed:
        def __getattr__(self, name):
            raise AssertionError(f"the real task's {name} was read")

    class Real(evergym.Wrapper):
        def set_task(self, lane, task):
            assert isinstance(task, Sealed)
            resets.append(lane)

    env = evergym.environment(DOUBLE, secret.replace(goal=3000), 3000, wrap=Real)
    algorithm = learner(env, simulator=simulator, tests=tests)
    algorithm.rollout.env = replace(
        env, task=Sealed(), build=lambda **options: env.build(**options | {"task": env.task})
    )
    while not algorithm.finished and len(resets) < 17:
        algorithm.iterate()
    assert algorithm.finished
    assert algorithm.assess(None)["real_episodes"] == len(resets)


def test_one_short_recording_gives_the_constants():
    secret = evergym.DoublePoleTask.sample(np.random.default_rng(3))
    algorithm = learner(evergym.environment(DOUBLE, secret), simulator="equations")
    algorithm.real_system.play(algorithm.zero_policy, explore=1)
    algorithm.simulators.fit(algorithm.real_system.transitions)
    for name in secret.mutable:
        assert algorithm.simulators.estimates()[name] == pytest.approx(
            getattr(secret, name), rel=0.02
        )


def test_a_learned_simulator_predicts_steps_that_it_never_saw():
    algorithm = learner(evergym.environment(DOUBLE), simulator="learned")
    for _ in range(20):
        algorithm.real_system.play(algorithm.zero_policy, explore=1)
    algorithm.simulators.fit(algorithm.real_system.transitions)
    [model] = algorithm.simulators.best_tasks(1)
    [episode] = algorithm.simulated_rollout.record(
        [evergym.Job(algorithm.zero_policy, model, 5, explore=1)], 200
    )
    expected = pole_oracle.step(episode.observations[:-1], 10 * episode.actions[:, 0])
    misses = abs(
        episode.observations[1:] - expected
    ) / algorithm.real_system.transitions.next_observations.std(axis=0)
    assert episode.terminated
    assert misses.mean() < 0.01
    assert episode.rewards.tolist() == [1] * (len(episode.rewards) - 1) + [0]


def test_an_evolved_test_splits_the_simulators_more_than_chance():
    algorithm = learner(evergym.environment(DOUBLE), simulator="equations")
    rng = np.random.default_rng(0)

    def spread(weights):
        policy = replace(algorithm.zero_policy, weights=weights)
        jobs = [evergym.Job(policy, task, 0) for task in algorithm.simulators.best_tasks(32)[::4]]
        paths = [episode.observations for episode in algorithm.simulated_rollout.record(jobs, 50)]
        return (
            np.std([p[: min(map(len, paths))] for p in paths], axis=0) / algorithm.observation_scale
        ).sum()

    assert spread(algorithm.evolve_test()) > max(map(spread, rng.normal(0, 3, (10, 6))))


def test_hiding_moves_the_constants_by_seed_and_the_report_shows_them(tmp_path):
    runs = [
        evergym.train(EE, DOUBLE, tmp_path / f"{s}", hide=0.3, seed=s, steps=1, report=not s)
        for s in (0, 1)
    ]
    nominal = evergym.DoublePoleTask()
    factors = [
        [run.config.task[n] / getattr(nominal, n) for n in nominal.constants] for run in runs
    ]
    assert 0.2 < abs(np.subtract(factors, 1)).max() <= 0.3
    assert len(np.unique(factors)) == 14
    assert f"{runs[0].config.task['mass_2']:.4g}" in runs[0].folder.report.read_text("utf-8")
    again = evergym.train(EE, DOUBLE, tmp_path / "c", config=runs[0].folder.config, report=False)
    assert again.config.task == runs[0].config.task


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "cause"),
    [
        (DP, WALKER, {}, "needs Discrete actions"),
        (DP, "FrozenLake-v1", {}, "needs a Box"),
        (DP, SINGLE, {"velocities": False}, "show the whole state"),
        (DP, SINGLE, {"edges": [[0], [0]]}, "each of its 4 inputs"),
        (DP, SINGLE, {"edges": [[1, 0]] * 4}, "must rise"),
        (DP, SINGLE, {"edges": [], "cells": 10**9}, "the limit is"),
        (EE, DOUBLE, {"velocities": False}, "show the whole state"),
        (EE, DOUBLE, {"unknown": "mass"}, "did you mean 'mass_"),
        (EE, WALKER, {"simulator": "equations"}, "has no constants"),
        (EE, "FrozenLake-v1", {}, "needs Box observations"),
        ("es", WALKER, {"hide": 0.3}, "hide needs physical constants"),
    ],
)
def test_refusals_come_before_any_file(tmp_path, algorithm, env, settings, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        evergym.train(algorithm, env, tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())
