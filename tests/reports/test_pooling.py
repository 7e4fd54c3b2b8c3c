"""Reports that pool seeds."""

import itertools

import numpy as np
import pytest
from helpers import SINGLE
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.reports.pooling import interquartile_mean, pool_curves, seed_groups


def test_the_interval_is_that_of_every_possible_resample():
    scores = [1, 2, 4, 100]
    means = [np.mean(sorted(resample)[1:3]) for resample in itertools.product(scores, repeat=4)]
    assert interquartile_mean(scores) == pytest.approx([3, *np.percentile(means, [2.5, 97.5])])


@given(st.lists(st.integers(-100, 100), min_size=4, max_size=20))
def test_an_outlier_does_not_move_the_mean(scores):
    *rest, best = sorted(scores)
    assert interquartile_mean([*rest, best + 1e9])[0] == pytest.approx(
        interquartile_mean(scores)[0]
    )


def test_curves_are_pooled_at_equal_steps_while_all_last():
    steps, mean, low, high = pool_curves(
        [np.array([[0, 0], [10, 10]]), np.array([[0, 0], [20, 60]])]
    ).T
    assert steps[[0, -1]].tolist() == [0, 10]
    assert np.allclose([mean, low, high], np.outer([2, 1, 3], steps))


def test_a_report_groups_runs_that_differ_only_in_their_seed(tmp_path):
    quick = {"steps": 3000, "report": False}
    runs = [
        run
        for name, sigma in {"<b>wide": 1, "narrow": 0.01}.items()
        for run in evergym.train_seeds(
            "es", SINGLE, tmp_path / name, range(4), sigma=sigma, **quick
        )
    ]
    assert seed_groups([*runs, runs[0]]) == {"<b>wide": runs[:4], "narrow": runs[4:]}
    page = evergym.report(*runs, out=tmp_path / "a.html").read_text("utf-8")
    middle = np.mean(sorted(run.summary["score"] for run in runs[:4])[1:3])
    assert f"<td>&lt;b&gt;wide</td><td>4</td><td>{middle:,.1f} <span" in page
