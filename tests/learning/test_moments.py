"""The one running mean and its two adapters, against NumPy and Stable-Baselines3."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd

from evergym.learning.moments import MomentsModule, RunningMoments
from evergym.policies.moments import Moments


def uneven_batches(shape=(3,), dtype=np.float64):
    """Their sizes, means and spreads all differ."""
    rng = np.random.default_rng(0)
    sizes = [1, 7, 2, 40, 13]
    return [rng.normal(size, 1 + size % 3, (size, *shape)).astype(dtype) for size in sizes]


@pytest.mark.parametrize("convert", [np.asarray, torch.as_tensor])
def test_merged_moments_are_those_of_all_the_samples(convert):
    batches = uneven_batches()
    moments = Moments.of(convert(batches[0]))
    for batch in batches[1:]:
        moments = moments.merged(Moments.of(convert(batch)))
    samples = np.vstack(batches)
    np.testing.assert_allclose(moments.mean.tolist(), samples.mean(0), rtol=1e-12)
    np.testing.assert_allclose(moments.variance.tolist(), samples.var(0), rtol=1e-12)
    assert moments.size == len(samples)


def test_moments_follow_from_sums():
    samples = np.vstack(uneven_batches())
    moments = Moments.from_sums(samples.sum(0), np.square(samples).sum(0), len(samples))
    np.testing.assert_allclose(moments.mean, samples.mean(0), rtol=1e-12)
    np.testing.assert_allclose(moments.variance, samples.var(0), rtol=1e-12)


@pytest.mark.parametrize(("shape", "dtype"), [((3,), np.float32), ((), np.float64)])
def test_running_moments_equal_stable_baselines3s(shape, dtype):
    moments = RunningMoments(shape=shape)
    reference = RunningMeanStd(shape=shape)
    for batch in uneven_batches(shape, dtype):
        moments.update(batch)
        reference.update(batch)
    np.testing.assert_equal(moments.state(), vars(reference))


def test_an_inherited_normaliser_is_given_back_and_moves_slowly():
    normaliser = np.array([[1, -2, 0], [0.5, 3, 0.01]], np.float32)
    moments = RunningMoments(shape=(3,))
    moments.inherit(normaliser)
    np.testing.assert_allclose(moments.normaliser(), normaliser, rtol=1e-6)
    moments.update(np.full((10, 3), 2.0))
    np.testing.assert_allclose(moments.mean, normaliser[0], atol=1e-4)


@pytest.mark.parametrize("decay", [1, 0.9])
def test_the_module_weighs_each_batch_by_its_age_and_not_by_its_size(decay):
    batches = uneven_batches(dtype=np.float32)
    module = MomentsModule(3, decay)
    for batch in batches:
        module.update(torch.as_tensor(batch))
    batch_weights = decay ** np.arange(len(batches))[::-1]
    sizes = [len(batch) for batch in batches]
    weights = np.repeat(batch_weights / sizes, sizes)
    samples = np.vstack(batches)
    mean = np.average(samples, axis=0, weights=weights)
    variance = np.average((samples - mean) ** 2, axis=0, weights=weights)
    state = module.state_dict()
    assert list(state) == ["mean", "variance", "weight"]
    assert state["mean"].tolist() == pytest.approx(mean, rel=1e-5)
    assert state["variance"].tolist() == pytest.approx(variance, rel=1e-5)
    assert state["weight"].item() == pytest.approx(batch_weights.sum())
