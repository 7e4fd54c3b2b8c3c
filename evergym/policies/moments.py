"""The running mean and variance that every normaliser keeps."""

from typing import Any, NamedTuple, Self


class Moments(NamedTuple):
    """Holds the mean and variance of some samples, and how many they are.

    The entries may be NumPy arrays or torch tensors. A value is never changed in place, so agents
    can share one.
    """

    mean: Any
    variance: Any
    size: Any
    """The number of samples, or any other weight that they carry."""

    @classmethod
    def of(cls, samples: Any) -> Self:
        """Return the moments of a batch, which has a sample in each row."""
        mean = samples.mean(0)
        return cls(mean, ((samples - mean) ** 2).mean(0), len(samples))

    @classmethod
    def from_sums(cls, sums: Any, sums_of_squares: Any, size: int) -> Self:
        """Return the moments of `size` samples, from their sums and the sums of their squares."""
        mean = sums / size
        return cls(mean, sums_of_squares / size - mean**2, size)

    def merged(self, other: Moments) -> Self:
        """Return the moments of both sets of samples together (Chan, Golub and LeVeque 1979)."""
        size = self.size + other.size
        delta = other.mean - self.mean
        mean = self.mean + delta * other.size / size
        within = self.variance * self.size + other.variance * other.size
        between = delta * delta * self.size * other.size / size
        return type(self)(mean, (within + between) / size, size)
