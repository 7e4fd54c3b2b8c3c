"""Threads that share the work of one compiled step.

A step of a few hundred lanes is over before a sleeping thread would wake. So the worker threads
spin in compiled code for a short while after each step, and whichever thread is free takes the
next chunk of lanes. The calling thread works too. It never waits for a worker that has not started
on a chunk, so a forked child, which has no workers, cannot hang.
"""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evergym.compiled.jit import inline, kernel
from evergym.compiled.structs import Address, Long, Packed, Struct, view

_MAX_SPINS = 1_000_000  # before a waiting thread returns to Python: about a third of a millisecond


def _atomic_update(operation: str, pointer_type: Any) -> Any:
    """Return the signature and the code of an LLVM `atomicrmw` on an int64 in an array."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, index, operand = values
        return builder.atomic_rmw(operation, builder.gep(pointer, [index]), operand, "acq_rel")

    return types.int64(pointer_type, types.int64, types.int64), codegen


@intrinsic
def fetch_add(_: Any, pointer: Any, index: Any, amount: Any) -> Any:
    """Add to `pointer[index]` atomically, and return what it held."""
    return _atomic_update("add", pointer)


@intrinsic
def _atomic_exchange(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    """Set `pointer[index]` atomically, and return what it held."""
    return _atomic_update("xchg", pointer)


@intrinsic
def _atomic_load(_: Any, pointer: Any, index: Any) -> Any:
    """Read `pointer[index]` from memory, so that a loop sees another thread's write."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, position = values
        return builder.load_atomic(builder.gep(array, [position]), "acquire", align=8)

    return types.int64(pointer, types.int64), codegen


@intrinsic
def call_step(_: Any, step: Any, lanes: Any, start: Any, stop: Any) -> Any:
    """Call a simulator's compiled step, by its address.

    Args:
        step: The address of the step's machine code.
        lanes: The address of the simulator's `Lanes`.
        start: The first lane to advance.
        stop: One past the last lane to advance.
    """

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, *arguments = values
        argument_types = [ir.IntType(64) for _ in arguments]
        function_type = ir.FunctionType(ir.IntType(8).as_pointer(), argument_types)
        builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)

    return types.none(types.int64, types.int64, types.int64, types.int64), codegen


class _ChunkQueue(Struct):
    """Holds what the threads share: the step to call, and which chunks still need it."""

    step: Address
    lanes: Address
    num_chunks: Long
    bounds: list[Long]  # each chunk's first lane, then the number of lanes
    is_unclaimed: list[Long]  # 1 for each chunk that no thread has taken in this step
    num_unfinished: list[Long]  # a single counter of chunks, in an array to give it an address


@inline
def _step_unclaimed_chunks(queue: _ChunkQueue, first_chunk: int) -> None:
    """Claim and step each chunk that no other thread has taken."""
    # Each thread always starts at the same chunk, which keeps those lanes in its core's cache.
    for offset in range(queue.num_chunks):
        chunk = (first_chunk + offset) % queue.num_chunks
        if not _atomic_load(queue.is_unclaimed, chunk):  # a read is cheaper than an exchange
            continue
        if _atomic_exchange(queue.is_unclaimed, chunk, 0):
            call_step(queue.step, queue.lanes, queue.bounds[chunk], queue.bounds[chunk + 1])
            fetch_add(queue.num_unfinished, 0, -1)


@inline
def _open_all_chunks(queue: _ChunkQueue) -> None:
    """Begin a step, by marking every chunk as unclaimed."""
    while _atomic_load(queue.num_unfinished, 0):  # Ctrl-C may have left the last step under way
        pass
    _atomic_exchange(queue.num_unfinished, 0, queue.num_chunks)
    for chunk in range(queue.num_chunks - 1, -1, -1):
        _atomic_exchange(queue.is_unclaimed, chunk, 1)


@kernel
def _run_caller(queue_address: int, begin_step: bool) -> bool:
    """Do the calling thread's part of a step, and return whether all chunks are finished.

    It waits only briefly for the workers. If they are still busy, call it again without
    `begin_step`, and it only waits.
    """
    queue = view(_ChunkQueue, queue_address)
    if begin_step:
        _open_all_chunks(queue)
        _step_unclaimed_chunks(queue, 0)
    for _ in range(_MAX_SPINS):  # noqa: SIM110
        if not _atomic_load(queue.num_unfinished, 0):
            return True
    return False


@kernel
def _run_worker(queue_address: int, first_chunk: int) -> None:
    """Take part in each step that begins, and return once none has begun for a while."""
    queue = view(_ChunkQueue, queue_address)
    idle_spins = 0
    while idle_spins < _MAX_SPINS:
        idle_spins += 1
        if _atomic_load(queue.is_unclaimed, first_chunk):
            _step_unclaimed_chunks(queue, first_chunk)
            idle_spins = 0


class ThreadPool:
    """Runs a compiled step over all lanes, a chunk at a time, on several threads.

    Args:
        step: The address of the machine code of `step(lanes, start, stop)`.
        lanes: The simulator's `Lanes`.
        bounds: The first lane of each chunk, and then the number of lanes.
        threads: The most threads to use, counting the caller's.
    """

    def __init__(self, step: int, lanes: Packed, bounds: list[int], threads: int) -> None:
        num_chunks = len(bounds) - 1
        self._queue = Packed(
            _ChunkQueue,
            step=step,
            lanes=lanes,
            num_chunks=num_chunks,
            bounds=np.array(bounds, np.int64),
            is_unclaimed=np.zeros(num_chunks, np.int64),
            num_unfinished=np.zeros(1, np.int64),
        )
        threads = min(threads, num_chunks)
        # The caller starts at chunk 0, and the workers are spread evenly over the rest.
        self._first_chunks = [num_chunks * thread // threads for thread in range(1, threads)]
        self._workers: dict[int, Future[None]] = {}  # by their first chunks
        self._owner_pid: int | None = None  # the process that has the executor's threads

    def run(self) -> None:
        """Step every lane once, and return when all are finished."""
        if self._owner_pid != os.getpid():
            self._start_executor()
        for first_chunk in self._first_chunks:
            worker = self._workers.get(first_chunk)
            if worker is None or worker.done():
                self._workers[first_chunk] = self._executor.submit(self._work, first_chunk)
        finished = _run_caller(self._queue.address, True)
        while not finished:
            finished = _run_caller(self._queue.address, False)

    def _start_executor(self) -> None:
        """Make the threads for this process: at the first step, and after a fork or a `close`."""
        self._owner_pid = os.getpid()
        self._workers = {}
        self._executor = ThreadPoolExecutor(len(self._first_chunks), thread_name_prefix="evergym")
        _run_worker.compile((types.int64, types.int64))  # type: ignore[attr-defined]

    def _work(self, first_chunk: int) -> None:
        # As a method, this keeps the queue alive for as long as the worker reads it.
        _run_worker(self._queue.address, first_chunk)

    def close(self) -> None:
        """End the worker threads. A later `run` starts new ones."""
        if self._owner_pid == os.getpid():
            self._executor.shutdown()
        self._owner_pid = None
