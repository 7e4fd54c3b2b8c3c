"""Threads that share one compiled step.

A step of a few hundred lanes is over before a sleeping thread would wake. So helpers wait in
compiled code for a short while after each step, and whoever is free takes the next chunk of lanes.
The caller never waits for a helper that has not started, so a forked child cannot hang.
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

PATIENCE = 1_000_000  # polls before a thread stops waiting: about a third of a millisecond
_LONG = ir.IntType(64)


def _atomic(operation: str, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return builder.atomic_rmw(
            operation, builder.gep(values[0], [values[1]]), values[2], "acq_rel"
        )

    return types.int64(pointer, types.int64, types.int64), codegen


@intrinsic
def fetch_add(_: Any, pointer: Any, index: Any, amount: Any) -> Any:
    """Add to `pointer[index]` atomically, and return what it held."""
    return _atomic("add", pointer)


@intrinsic
def _exchange(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    return _atomic("xchg", pointer)


@intrinsic
def _poll(_: Any, pointer: Any, index: Any) -> Any:
    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return builder.load_atomic(builder.gep(values[0], [values[1]]), "acquire", 8)

    return types.int64(pointer, types.int64), codegen


@intrinsic
def call_step(_: Any, step: Any, lanes: Any, start: Any, stop: Any) -> Any:
    """Call the compiled step whose address is `step`."""

    def codegen(context: Any, builder: Any, sig: Any, values: Any) -> None:
        function = ir.FunctionType(ir.IntType(8).as_pointer(), [_LONG] * 3)
        builder.call(builder.inttoptr(values[0], function.as_pointer()), values[1:])

    return types.none(*[types.int64] * 4), codegen


class Board(Struct):
    step: Address
    lanes: Address
    num_chunks: Long
    bounds: list[Long]  # each chunk's first lane, then the number of lanes
    offered: list[Long]  # 1 for each chunk that no thread has taken
    unfinished: list[Long]  # one counter


@inline
def _take_chunks(board: Board, home: int) -> None:
    # Starting at its own chunk keeps a lane in the same core's cache from step to step.
    for offset in range(board.num_chunks):
        chunk = (home + offset) % board.num_chunks
        if _poll(board.offered, chunk) and _exchange(board.offered, chunk, 0):
            call_step(board.step, board.lanes, board.bounds[chunk], board.bounds[chunk + 1])
            fetch_add(board.unfinished, 0, -1)


@kernel
def _lead(address: int, fresh: bool) -> bool:
    board = view(Board, address)
    if fresh:
        while _poll(board.unfinished, 0):  # Ctrl-C may have left the last step under way
            pass
        _exchange(board.unfinished, 0, board.num_chunks)
        for chunk in range(board.num_chunks - 1, -1, -1):
            _exchange(board.offered, chunk, 1)
        _take_chunks(board, 0)
    for _ in range(PATIENCE):  # noqa: SIM110
        if not _poll(board.unfinished, 0):
            return True
    return False


@kernel
def _help(address: int, home: int) -> None:
    board = view(Board, address)
    waited = 0
    while waited < PATIENCE:
        waited += 1
        if _poll(board.offered, home):
            _take_chunks(board, home)
            waited = 0


class ThreadPool:
    """Runs `step(lanes, start, stop)` over all chunks, on up to `threads`, the caller included."""

    def __init__(self, step: int, lanes: Packed, bounds: list[int], threads: int) -> None:
        chunks = len(bounds) - 1
        self._board = Packed(
            Board,
            step=step,
            lanes=lanes,
            num_chunks=chunks,
            bounds=np.array(bounds, np.int64),
            offered=np.zeros(chunks, np.int64),
            unfinished=np.zeros(1, np.int64),
        )
        threads = min(threads, chunks)
        self._homes = [chunks * thread // threads for thread in range(1, threads)]
        self._helpers: dict[int, Future[None]] = {}
        self._pid: int | None = None

    def run(self) -> None:
        if self._pid != os.getpid():
            self._pid, self._helpers = os.getpid(), {}
            self._pool = ThreadPoolExecutor(len(self._homes), "evergym")
            _help.compile((types.int64, types.int64))  # type: ignore[attr-defined]
        for home in self._homes:
            if home not in self._helpers or self._helpers[home].done():
                self._helpers[home] = self._pool.submit(self._assist, home)
        finished = _lead(self._board.address, True)
        while not finished:
            finished = _lead(self._board.address, False)

    def _assist(self, home: int) -> None:
        # As a method, this keeps the board alive for as long as the helper polls it.
        _help(self._board.address, home)

    def close(self) -> None:
        if self._pid == os.getpid():
            self._pool.shutdown()
        self._pid = None
