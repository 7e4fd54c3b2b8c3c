"""Control of the global random streams that torch and Stable-Baselines3 draw on."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Inside, they follow from `rng`. Afterwards, they are as they were."""
    seed, numpy_state, python_state = (
        int(rng.integers(2**32)),
        np.random.get_state(),
        random.getstate(),
    )
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(seed)
        for device in devices:
            torch.cuda.default_generators[device].manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
