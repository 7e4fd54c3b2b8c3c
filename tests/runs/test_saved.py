"""Runs and trajectories that a release saved still open, and still match."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
from helpers import ALL_IDS, FADING, HEXAPOD, SUMO
from record import SAVED, replay, trajectory_file
from tiny_runs import ALGORITHMS

import evergym
from evergym.runs.trainer import Trainer
from evergym.storage.arrays import FORMAT


@pytest.mark.parametrize("env_id", ALL_IDS)
def test_the_dynamics_have_not_changed(env_id):
    saved = safetensors.numpy.load_file(trajectory_file(env_id))
    tolerance = 1e-3 if env_id in (HEXAPOD, FADING, SUMO) else 0
    results = replay(env_id, saved["actions"])
    np.testing.assert_allclose(results, saved["results"], tolerance, tolerance)


def test_every_algorithm_has_a_saved_run():
    assert {path.name for path in (SAVED / f"format-{FORMAT}").iterdir()} == set(ALGORITHMS)


@pytest.mark.parametrize("path", sorted(SAVED.glob("format-*/*")), ids=lambda p: p.name)
def test_a_saved_run_opens_whole_and_goes_on(path, tmp_path):
    run = evergym.Run(shutil.copytree(path, tmp_path / "run"))
    rows = [json.loads(line) for line in (path / "metrics.jsonl").read_text().splitlines()]
    assert (run.metrics, run.summary) == (rows, json.loads((path / "summary.json").read_text()))
    restored = Trainer(run.config, 1, run.folder.read_checkpoint()).algorithm.agents()
    assert {*restored, "default"} == set(run.policy_names)
    for name, (policy, task) in restored.items():
        assert (policy.parameters == run.policy(name).parameters).all()
        assert task == run.environment(name).task
    resumed = evergym.resume(run, callbacks=[lambda _: False], threads=1, report=False)
    assert resumed.metrics[:-1] == rows


@pytest.mark.parametrize(
    ("env_id", "measure", "least"),
    [
        ("BipedalWalker-v0", "mean", 290),
        ("BipedalWalkerHardcore-v0", "mean", 150),
        ("SingleCartPole-v0", "success_rate", 1),
        ("DoubleCartPole-v0", "success_rate", 1),
        ("Minecraft2D-v0", "mean_level", 6),
        ("Minecraft2DSmall-v0", "mean_level", 9),
        ("Hexapod-v0", "success_rate", 0.8),
    ],
)
def test_bundled_policies_are_good(env_id, measure, least):
    assert evergym.evaluate(env_id, 40)[measure] >= least


@pytest.mark.parametrize("env_id", ALL_IDS)
def test_each_id_has_a_policy_to_watch(env_id, tmp_path):
    evergym.watch(env_id, tmp_path / "a.gif", max_episode_steps=3)
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")
    options = evergym.registry.environments.variant(env_id).bundle_options
    env = gym.make(env_id, **options)
    assert evergym.load_policy(env_id).predict(env.reset()[0])[0] in env.action_space


def test_bundled_policies_take_under_ten_megabytes():
    files = (SAVED.parents[1] / "evergym").rglob("*.safetensors")
    assert 1e6 < sum(file.stat().st_size for file in files) < 10e6
