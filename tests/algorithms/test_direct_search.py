"""CMA-ES and self-adaptive mutation."""

import itertools

import cma
import numpy as np
import pole_oracle
import pytest
from helpers import DOUBLE, WALKER
from PIL import Image

import evergym
from evergym.algorithms.evolution.cma_search import CMASearch, CMASearchConfig
from evergym.algorithms.evolution.self_adaptive.peaks import MovingPeaks, PeaksConfig
from evergym.algorithms.evolution.self_adaptive.strategy import (
    StrategyConfig,
    breed,
    initial_parents,
    select,
)
from evergym.storage.arrays import pack, unpack


def rng(seed=0):
    return np.random.default_rng(seed)


def ellipsoid(points):
    return -((points * np.geomspace(1, 30, points.shape[1]) - 1) ** 2).sum(axis=1)


@pytest.mark.parametrize("algorithm", ["cma-es", "self-adaptive-es"])
def test_it_balances_two_poles_and_then_stops(tmp_path, algorithm):
    run = evergym.train(algorithm, DOUBLE, tmp_path, steps=50e6, report=False)
    summary = run.summary
    population = run.config.settings["population"]
    assert (summary["solved"], summary["score"]) == (True, 100_000)
    assert summary["evaluations"] == population * summary["iterations"] < 2000
    assert max(row["best_return"] for row in run.metrics[:-1]) < 100_000
    assert pole_oracle.survivors(run.policy(), [[0, 0, 0.07, 0, 0, 0]], 2000).all()
    assert evergym.resume(run, report=False).summary == summary
    with pytest.raises(evergym.EvergymError, match="has solved its task"):
        evergym.resume(run, steps=60e6)


def test_a_champion_without_velocities_passes_gruaus_test_in_float64(tmp_path):
    run = evergym.train("cma-es", DOUBLE, tmp_path, velocities=False, steps=100e6, report=False)
    tasks = evergym.DoublePoleTask().suite("generalisation").tasks
    lasted = pole_oracle.survivors(run.policy(), [task.start for task in tasks], 1000, stride=2)
    result = evergym.evaluate(run, suite="generalisation")
    assert result["passed"]
    assert result["successes"] == run.summary["suites"]["generalisation"] >= 200
    assert lasted.sum() == pytest.approx(result["successes"], abs=15)
    assert evergym.evaluate(run, suite="balance")["mean_length"] == 100_000


def test_it_learns_another_packages_environment(tmp_path):
    run = evergym.train("cma-es", "CartPole-v1", tmp_path, steps=40_000, hidden=[], report=False)
    assert run.summary["score"] > 300


def test_the_search_is_the_cma_packages():
    ours = CMASearch(CMASearchConfig(), np.zeros(5), rng())
    stream = rng()
    options = {"randn": lambda *shape: stream.standard_normal(shape), "seed": np.nan, "verbose": -9}
    theirs = cma.CMAEvolutionStrategy(np.zeros(5), 0.5, options)
    for _ in range(40):
        our_points = ours.ask()
        their_points = theirs.ask()
        assert (our_points == np.float32(their_points)).all()
        ours.tell(ellipsoid(our_points))
        theirs.tell(their_points, list(-ellipsoid(our_points)))


@pytest.mark.parametrize("size", [1, 7, 120, 600])
def test_a_saved_search_goes_on_exactly(tmp_path, size):
    first = CMASearch(CMASearchConfig(population=4), np.zeros(size), rng())
    for generation in range(24):
        if generation in (0, 13):
            (tmp_path / "state").write_bytes(pack(first.state()))
            second = CMASearch(first.config, first.start, rng(1))
            second.restore(unpack(tmp_path / "state"))
            second.rng.bit_generator.state = first.rng.bit_generator.state
        points = first.ask()
        assert (points == second.ask()).all()
        assert first.tell(ellipsoid(points)) == second.tell(ellipsoid(points))


def test_a_stuck_search_restarts_with_a_larger_population(tmp_path):
    # Nothing can be learned in one step.
    arguments = {
        "max_episode_steps": 1,
        "population": 8,
        "patience": 3,
        "growth": 2,
        "min_gain": 0,
        "steps": 400,
    }
    run = evergym.train("cma-es", DOUBLE, tmp_path, report=False, **arguments, until=[])
    sizes = np.diff([0] + [row["evaluations"] for row in run.metrics])
    assert sizes[:9].tolist() == [8] * 3 + [16] * 3 + [32] * 3


def test_mutations_have_the_covariance_of_their_angles_and_sizes():
    config = StrategyConfig(order=0, population=40_000, parents=1)
    parent = initial_parents(config, np.zeros(3))
    parent.log_sigmas[:] = np.log([1, 2, 0.5])
    parent.angles[:] = [0.3, -1.1, 2]
    rotation = np.eye(3)
    for (i, j), angle in zip(itertools.combinations(range(3), 2), parent.angles[0], strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        plane = np.eye(3)
        plane[np.ix_([i, j], [i, j])] = [[cos, -sin], [sin, cos]]
        rotation = plane @ rotation
    expected = rotation @ np.diag([1, 4, 0.25]) @ rotation.T
    children = breed(config, parent, rng())
    assert parent.principal_axes()[0].T @ parent.principal_axes()[0] == pytest.approx(expected)
    assert np.cov(children.positions.T) == pytest.approx(expected, abs=0.08)
    assert (children.log_sigmas == parent.log_sigmas).all()


def test_the_distribution_mutates_first_at_schwefels_rates():
    config = StrategyConfig(population=40_000, parents=1, sigma=1)
    children = breed(config, initial_parents(config, np.zeros(4)), rng())
    assert np.cov(children.log_sigmas.T) == pytest.approx(1 / 8 + np.eye(4) / 4, abs=0.015)
    assert np.degrees(children.angles.std()) == pytest.approx(5, rel=0.02)
    whitened = np.linalg.solve(children.principal_axes().mT, children.positions[..., None])
    assert whitened.std() == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("order", [2, 3, 6])
def test_each_rate_scales_the_mutation_of_the_level_below(order):
    config = StrategyConfig(order=order, population=5000, parents=1, sigma=1)
    for level in range(order - 1):
        spreads = []
        for rate in 0.5, 2:
            parent = initial_parents(config, np.zeros(2))
            parent.log_rates[:, level] = np.log(rate)
            children = breed(config, parent, rng())
            spreads.append((children.log_rates[:, level - 1] if level else children.angles).std())
        assert spreads[1] / spreads[0] == pytest.approx(4, rel=0.25)


def test_niches_keep_parents_apart():
    config = StrategyConfig(population=5, parents=3, niche_radius=1, niche_size=2)
    children = breed(config, initial_parents(config, np.zeros(1)), rng())
    children.positions[:, 0] = [0, 0.1, 0.2, 5, 9]
    fitness = np.array([3, 5, 4, 1, 2])
    assert select(config, children, fitness).positions[:, 0].tolist() == [0.1, 0.2, 9]
    plain = config.replace(niche_radius=0)
    assert select(plain, children, fitness).positions[:, 0].tolist() == [0.1, 0.2, 0]


def test_step_sizes_follow_the_speed_and_beat_fixed_ones():
    world = {"peaks": 1, "niche_radius": 0, "parents": 15, "generations": 400}
    adaptive = evergym.track_peaks(**world)
    slow, _, fast, _ = np.median(adaptive.sigma.reshape(4, 100), axis=1)
    assert fast > 10 * slow
    for size in 0.1, 0.5, 1, 2:
        assert (
            adaptive.offline_error < evergym.track_peaks(order=0, sigma=size, **world).offline_error
        )


def test_peaks_move_at_their_speed_within_their_box():
    peaks = MovingPeaks(PeaksConfig(speeds=[0.5, 3], spell=200, dimensions=3), rng())
    for change in range(600):
        before = peaks.centres
        peaks.change()
        shifts = np.linalg.norm(peaks.centres - before, axis=1)
        assert np.median(shifts) == pytest.approx(3 if 200 <= change < 400 else 0.5)
        assert 0 <= peaks.centres.min() <= peaks.centres.max() <= 100
        assert 30 <= peaks(peaks.centres).max() == peaks.heights.max() <= 70


def test_offline_error_counts_the_best_since_each_change():
    still = {"peaks": 1, "speeds": 0, "generations": 30}
    once, often = (evergym.track_peaks(period=period, **still) for period in (30, 1))
    assert (once.fitness == often.fitness).all()
    assert (np.diff(once.errors) <= 1e-12).all()
    assert (once.errors[1:] <= 50 - np.maximum.accumulate(once.fitness)[:-1] + 1e-12).all()
    assert (often.errors >= 50 - often.fitness - 1e-12).all()


def test_a_users_objective_is_tracked_and_filmed(tmp_path):
    def objective(points, generation):
        return -np.linalg.norm(points - [generation / 10, 1], axis=1)

    plain = evergym.track(objective, [(-5, 5)] * 2, generations=20)
    filmed = evergym.track(objective, [(-5, 5)] * 2, tmp_path / "a.gif", generations=20)
    assert plain.best[-1] == pytest.approx([1.9, 1], abs=0.1)
    assert (plain.best == filmed.best).all()
    with Image.open(tmp_path / "a.gif") as film:
        assert film.n_frames == 20


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: evergym.track(lambda x, t: x, [(0, 1)] * 2), "a number for each"),
        (lambda: evergym.track(lambda x, t: x[:, 0], [0, 1]), "bounds must be"),
        (lambda: evergym.track_peaks("a.gif", dimensions=3), "2 dimensions, not 3"),
        (lambda: evergym.track_peaks(peak=3), "did you mean 'peaks'"),
        (lambda: evergym.train("self-adaptive-es", WALKER, hidden=[64]), "smaller network"),
        (lambda: evergym.train("cma-es", WALKER, until="balance"), "choose from accel"),
        (lambda: evergym.train("cma-es", DOUBLE, until="balanced"), "did you mean 'balance'"),
    ],
)
def test_refusals_come_before_any_file(tmp_path, monkeypatch, call, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(evergym.EvergymError, match=cause):
        call()
    assert not list(tmp_path.iterdir())
