"""Statistics of the episodes played in training."""

from typing import Any

import numpy as np

from evergym.rollout.jobs import share_reaching

_WINDOW = 200  # the fewest episodes behind a peak


class Progress:
    """Episodes are rows of return, length, level and success."""

    def __init__(self, num_levels: int) -> None:
        self.num_levels = num_levels
        self.counts = np.zeros(num_levels + 1, np.int64)  # of all episodes, by their last level
        self.successes = 0
        self.recent = np.zeros((0, 4))
        self.peak: dict[str, Any] = {}

    def _describe(self, episodes: np.ndarray) -> dict[str, Any]:
        returns, lengths, levels, successes = episodes.T
        found: dict[str, Any] = {"mean_return": returns.mean(), "episode_length": lengths.mean()}
        if self.num_levels:
            shares = share_reaching(levels, [str(n + 1) for n in range(self.num_levels)])
            found = {
                "mean_level": levels.mean(),
                "best_level": int(levels.max()),
                **found,
                "share_reaching": shares,
            }
        elif self.successes:
            found["success_rate"] = successes.mean()
        return found

    def add(self, episodes: np.ndarray, steps: int) -> tuple[dict[str, Any], bool]:
        """The metrics of an iteration's episodes, and whether the recent ones are the best yet."""
        if not len(episodes):
            return {}, not self.peak
        self.counts += np.bincount(episodes[:, 2].astype(int), minlength=len(self.counts))
        self.successes += int(episodes[:, 3].sum())
        self.recent = np.vstack([self.recent, episodes])[-max(_WINDOW, len(episodes)) :]
        key, lately = (
            "mean_level" if self.num_levels else "mean_return",
            self._describe(self.recent),
        )
        # Until the window is full, each iteration replaces the last: a few episodes prove little.
        is_peak = self.peak.get("episodes", 0) < _WINDOW or lately[key] >= self.peak[key]
        if is_peak:
            self.peak = {"steps": steps, "episodes": len(self.recent), key: float(lately[key])}
        return self._describe(episodes), is_peak

    def summary(self) -> dict[str, Any]:
        found = {"episodes": int(self.counts.sum()), "successes": self.successes, "peak": self.peak}
        return found | ({"episodes_by_level": self.counts.tolist()} if self.num_levels else {})

    def state(self) -> dict[str, Any]:
        return dict(vars(self))

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
