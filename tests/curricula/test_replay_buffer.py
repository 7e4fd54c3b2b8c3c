"""Prioritised level replay's buffer."""

import numpy as np
import pytest

import evergym
from evergym.curricula.replay_buffer import TaskBuffer


class SizedTask(evergym.Task):
    size: int = 0


def test_the_buffer_ranks_by_score_and_favours_the_stale():
    buffer = TaskBuffer(3, temperature=1, staleness=0.5)
    for size, score in enumerate([2, 9, 1, 0.5, 2]):
        buffer.update(SizedTask(size=size), score)
    assert [task.size for task in buffer.tasks] == [0, 1, 4]
    by_score = np.array([1, 2, 1]) / 8
    assert buffer.probabilities() == pytest.approx(by_score + 1 / 6)
    sampled = buffer.tasks.index(buffer.sample(np.random.default_rng(0)))
    assert buffer.probabilities() == pytest.approx(by_score + (np.arange(3) != sampled) / 4)
