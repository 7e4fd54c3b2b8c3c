"""Where torch works: its device, and its threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from evergym.core.errors import EvergymError
from evergym.core.spaces import map_arrays


def check_device(name: str) -> None:
    """Stable-Baselines3 would fall back on the CPU without a word."""
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise EvergymError(
            f"torch cannot use device {name!r} here ({cause}); try --device cpu"
        ) from None


def arrays(state: Any) -> Any:
    """Tensors, in dicts and tuples, as arrays to save."""
    return map_arrays(lambda tensor: tensor.detach().cpu().numpy(), state)


def tensors(saved: Any, device: str) -> Any:
    return map_arrays(lambda array: torch.tensor(array, device=device), saved)


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's idle threads spin, on cores that the environments need."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
