"""K-means clustering, with the k-means++ start."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

_MAX_FITTED_POINTS = 20_000  # the most distinct points that are used to place the centres
_ITERATIONS = 20


def k_means(
    points: np.ndarray, num_clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `num_clusters` centres, none unused, and the index of each point's nearest."""
    points = np.asarray(points, float)
    distinct_points = np.unique(points, axis=0)
    if len(distinct_points) <= num_clusters:
        centres = distinct_points
    else:
        sample = rng.permutation(distinct_points)[:_MAX_FITTED_POINTS]
        first_centres = _k_means_plus_plus(sample, num_clusters, rng)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")  # dropped below
            centres, _ = kmeans2(sample, first_centres, _ITERATIONS, minit="matrix")
    nearest, _ = vq(points, centres)
    used, labels = np.unique(nearest, return_inverse=True)
    return centres[used], labels


def _k_means_plus_plus(
    points: np.ndarray, num_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw centres, each in proportion to its squared distance from the nearest drawn before.

    SciPy's version takes time in the square of `num_clusters`.
    """
    centres = []
    weights = np.ones(len(points))
    for index in range(num_clusters):
        centre = points[rng.choice(len(points), p=weights / weights.sum())]
        centres.append(centre)
        squared_distances = ((points - centre) ** 2).sum(axis=1)
        weights = squared_distances if index == 0 else np.minimum(weights, squared_distances)
    return np.array(centres)
