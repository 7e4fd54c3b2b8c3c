"""Private copies of the global generators of `random` and `numpy.random`.

Many environments draw from these and not from `self.np_random`. With a copy for each lane, an
episode still depends on its seed alone, and the user's own random numbers are not disturbed.
Swapping the copies takes about as long as a step of CartPole, so Gymnasium's own environments,
which never draw from the global generators, go without.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
from gymnasium.envs.registration import EnvSpec


def may_use_global_generators(spec: EnvSpec) -> bool:
    """Return False only for one of Gymnasium's own environments, with no added wrappers."""
    is_gymnasiums = str(spec.entry_point).startswith("gymnasium.envs.")
    return not is_gymnasiums or bool(spec.additional_wrappers)


@contextmanager
def preserving_global_generators() -> Iterator[None]:
    """Put both global generators back as they were when the block ends."""
    python_state = random.getstate()
    numpy_generator = np.random.get_bit_generator()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_bit_generator(numpy_generator)


class LaneGenerators:
    """Holds one lane's copies of both generators. Inside `with`, they are the global ones.

    Use it only inside `preserving_global_generators`.
    """

    def __init__(self) -> None:
        self._numpy_generator = np.random.MT19937()
        self._save_python_state(random.Random().getstate())

    def seed(self, seed: int) -> None:
        """Restart both generators from a 32-bit seed."""
        np.random.set_bit_generator(self._numpy_generator)
        np.random.seed(seed)
        random.seed(seed)
        self._save_python_state(random.getstate())

    def _save_python_state(self, state: tuple[object, ...]) -> None:
        self._python_state = state
        self._next_draw: float | None = None

    def __enter__(self) -> None:
        np.random.set_bit_generator(self._numpy_generator)
        random.setstate(self._python_state)
        if self._next_draw is None:
            self._next_draw = random.random()
            random.setstate(self._python_state)

    def __exit__(self, *_: object) -> None:
        # Reading the state takes longer than a step of CartPole. One draw shows whether it moved.
        if random.random() != self._next_draw:
            self._save_python_state(random.getstate())


class UnusedGenerators(nullcontext[None]):
    """Stands in for `LaneGenerators` where the environment never draws from them."""

    def seed(self, seed: int) -> None:
        """Do nothing."""
