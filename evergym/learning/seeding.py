"""Control of the global random generators that torch and Stable-Baselines3 draw on."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seed_globally(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch's and NumPy's global generators from `rng`, for the length of a block.

    Afterwards they are as they were, and so is Python's `random`.
    """
    seed = int(rng.integers(2**32))
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
