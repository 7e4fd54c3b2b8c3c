"""Where torch works: its device, and its threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from evergym.core.errors import EvergymError
from evergym.core.spaces import map_arrays


def check_device(name: str) -> None:
    """Refuse a device that torch cannot use. Stable-Baselines3 would silently use the CPU."""
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise EvergymError(
            f"torch cannot use device {name!r} here ({cause}); try --device cpu"
        ) from None


def to_arrays(tensors: Any) -> Any:
    """Convert a tensor, or dicts and tuples of them, to NumPy. On the CPU they share memory."""
    return map_arrays(lambda tensor: tensor.detach().cpu().numpy(), tensors)


def to_tensors(arrays: Any, device: str) -> Any:
    """Copy an array, or dicts and tuples of them, to tensors on `device`."""
    return map_arrays(lambda array: torch.tensor(array, device=device), arrays)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit torch to one thread. Its idle threads spin, on cores that the environments need."""
    num_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(num_threads)
