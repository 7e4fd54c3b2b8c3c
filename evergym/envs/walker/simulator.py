"""The walker's simulator on the fast engine, and the choice between it and Box2D's."""

from evergym.compiled.jit import kernel
from evergym.compiled.simulator import CHUNK, Lanes
from evergym.compiled.structs import view
from evergym.core.errors import missing_extra_error
from evergym.envs.walker.base import WalkerSimulator
from evergym.envs.walker.fast.step import step_chunk
from evergym.envs.walker.task import WalkerTask


@kernel
def _step(lanes_address: int, start: int, stop: int) -> None:
    for chunk_start in range(start, stop, CHUNK):
        step_chunk(view(Lanes, lanes_address), chunk_start, min(chunk_start + CHUNK, stop))


class FastWalkerSimulator(WalkerSimulator):
    """Steps all of its walkers in one compiled call of the fast engine."""

    step_kernel = _step


def make_simulator(
    num_lanes: int, task: WalkerTask, max_steps: int | None, num_threads: int, engine: str
) -> WalkerSimulator:
    """Return a simulator of walkers.

    Args:
        num_lanes: The number of walkers.
        task: The terrain of every lane, until it is set otherwise.
        max_steps: The step limit of an episode, or None for no limit.
        num_threads: The most threads that the fast engine may use.
        engine: "fast" or "box2d".
    """
    if engine == "fast":
        return FastWalkerSimulator(num_lanes, task, max_steps, num_threads)
    try:
        from evergym.envs.walker.box2d import Box2DSimulator
    except ImportError:
        raise missing_extra_error("the Box2D engine", "box2d") from None
    return Box2DSimulator(num_lanes, task, max_steps, num_threads)
