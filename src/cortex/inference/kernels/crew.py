"""Threads that share one compiled call.

Every thread runs the same function, which goes through the same phases and takes each phase's tasks one by one:

    for task in tasks(seat, count): ...

A phase opens once the tasks before it are done, whoever did them. So, unlike at a barrier, nobody waits for a
thread that is late or has lost its core, unless it holds a task. These are plain Python threads: numba's own
layers spin while idle, clash with PyTorch's OpenMP, or abort after a fork or on calls from two threads.
"""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import config
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import kernel
from cortex.inference.kernels.emit import I32, I64, Array, Emitter, Value, emitted
from cortex.machine import performance_cpus

THREADS: int = config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else performance_cpus()  # type: ignore[attr-defined]
_TAKEN, _DONE = 0, 16  # far enough apart to have a cache line each
_SPINS = 2000  # looks at a closed phase before the core is offered to others


class Seat(NamedTuple):
    number: int  # from 0 up, for picking a thread's own scratch
    shared: NDArray[np.int64]  # how many tasks have been taken, and done, over all phases
    passed: NDArray[np.int64]  # how many tasks there were in the phases that this thread has entered


def _counter(e: Emitter, counters: Array, index: Value) -> Value:
    return e.ir.bitcast(e.at(counters, index), I64.as_pointer())


@emitted(types.int64)
def _read(e: Emitter, counters: Array, index: Value) -> Value:
    return e.ir.load_atomic(_counter(e, counters, index), "acquire", 8)


@emitted()
def _increase(e: Emitter, counters: Array, index: Value) -> None:
    e.ir.atomic_rmw("add", _counter(e, counters, index), I64(1), "acq_rel")


@emitted(types.boolean)
def _increase_from(e: Emitter, counters: Array, index: Value, seen: Value) -> Value:
    swap = e.ir.cmpxchg(_counter(e, counters, index), seen, e.ir.add(seen, I64(1)), "acq_rel", "acquire")
    return e.ir.extract_value(swap, 1)


@emitted()
def _offer_core(e: Emitter) -> None:
    e.call("SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)


@kernel
def tasks(seat: Seat, count: int) -> Iterator[int]:
    """The tasks of the next phase that fall to this thread. Never leave the loop over them early.

    A function ends with a phase of no tasks, which waits until the one before it is done.
    """
    start, looks = seat.passed[0], 0
    seat.passed[0] += count
    while _read(seat.shared, _DONE) < start:
        looks += 1
        if looks > _SPINS:
            _offer_core()
    taken = _read(seat.shared, _TAKEN)
    while taken < start + count:
        if _increase_from(seat.shared, _TAKEN, taken):
            yield taken - start
            _increase(seat.shared, _DONE)
        taken = _read(seat.shared, _TAKEN)


class Crew:
    """The calling thread and its helpers. Calls take turns, since each already uses every core."""

    def __init__(self) -> None:
        self._start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._turn = threading.Lock()
        self._helpers = ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="cortex-kernel")

    def run(self, threads: int, function: Any, *arguments: object) -> None:
        """Call the entry point `function(seat, *arguments)` on up to THREADS threads."""
        shared = np.zeros(2 * _DONE, np.int64)
        seats = [Seat(number, shared, np.zeros(_DONE, np.int64)) for number in range(threads)]
        with self._turn:
            # Until it is compiled or loaded, stay on this thread, where progress is shown and Ctrl-C arrives.
            if not function.overloads:
                function.compile(tuple(map(function.typeof_pyval, (seats[0], *arguments))))
            try:
                with suppress(RuntimeError):  # no helper starts while Python is exiting, and none is needed
                    for seat in seats[1:]:
                        self._helpers.submit(function, seat, *arguments)
            finally:  # even after Ctrl-C, so that no helper is left writing to memory that the caller then frees
                function(seats[0], *arguments)


CREW = Crew()
