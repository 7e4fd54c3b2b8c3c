"""Statistics of the episodes that are played in training."""

from typing import Any

import numpy as np

from evergym.rollout.jobs import share_reaching

EPISODE_COLUMNS = ("return", "length", "level", "success")
"""What a row holds, in an array of finished episodes."""

_WINDOW = 200  # the fewest episodes behind a peak


class EpisodeStatistics:
    """Turns finished episodes into metrics, and tracks the best run of recent ones: the peak.

    Episodes are judged by their level if the environment has levels, and otherwise by their return.
    """

    def __init__(self, num_levels: int) -> None:
        self.num_levels = num_levels
        self.episodes_by_level = np.zeros(num_levels + 1, np.int64)
        self.num_successes = 0
        self.recent_episodes = np.zeros((0, len(EPISODE_COLUMNS)))
        self.peak: dict[str, Any] = {}

    def update(self, episodes: np.ndarray, steps: int) -> tuple[dict[str, Any], bool]:
        """Take in an iteration's episodes.

        Args:
            episodes: A row of `EPISODE_COLUMNS` for each episode.
            steps: The environment steps of the run so far.

        Returns:
            Their metrics, and whether the recent episodes are the best yet.
        """
        if not len(episodes):
            return {}, not self.peak
        _, _, levels, successes = episodes.T
        self.episodes_by_level += np.bincount(levels.astype(int), minlength=self.num_levels + 1)
        self.num_successes += int(successes.sum())
        window = max(_WINDOW, len(episodes))
        self.recent_episodes = np.vstack([self.recent_episodes, episodes])[-window:]

        key = "mean_level" if self.num_levels else "mean_return"
        score = self._metrics(self.recent_episodes)[key]
        # Until the window is full, each iteration replaces the last: a few episodes prove little.
        is_peak = self.peak.get("episodes", 0) < _WINDOW or score >= self.peak[key]
        if is_peak:
            self.peak = {"steps": steps, "episodes": len(self.recent_episodes), key: float(score)}
        return self._metrics(episodes), is_peak

    def _metrics(self, episodes: np.ndarray) -> dict[str, Any]:
        returns, lengths, levels, successes = episodes.T
        metrics = {"mean_return": returns.mean(), "episode_length": lengths.mean()}
        if self.num_levels:
            level_names = [str(level) for level in range(1, self.num_levels + 1)]
            return {
                "mean_level": levels.mean(),
                "best_level": int(levels.max()),
                **metrics,
                "share_reaching": share_reaching(levels, level_names),
            }
        if self.num_successes:
            metrics["success_rate"] = successes.mean()
        return metrics

    def summary(self) -> dict[str, Any]:
        """Return the entries for the run's summary."""
        summary: dict[str, Any] = {
            "episodes": int(self.episodes_by_level.sum()),
            "successes": self.num_successes,
            "peak": self.peak,
        }
        if self.num_levels:
            summary["episodes_by_level"] = self.episodes_by_level.tolist()
        return summary

    def state(self) -> dict[str, Any]:
        """Return all that a checkpoint needs."""
        return {
            "num_levels": self.num_levels,
            "counts": self.episodes_by_level,
            "successes": self.num_successes,
            "recent": self.recent_episodes,
            "peak": self.peak,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        self.num_levels = state["num_levels"]
        self.episodes_by_level = state["counts"]
        self.num_successes = state["successes"]
        self.recent_episodes = state["recent"]
        self.peak = state["peak"]
