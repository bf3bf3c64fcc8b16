"""Runs a series of launches as a CUDA graph, so that a pass costs the host one call and not several hundred."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import torch


class Graphs:
    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._replays: dict[Hashable, Callable[[], None]] = {}
        # PyTorch frees a stream's cuBLAS workspace with any graph that was captured there, though the others still
        # write to it. So they all go together, even one whose capture Ctrl-C cut short.
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def run(self, key: Hashable, launches: Callable[[], None]) -> None:
        """`launches` must be the same for the same key, and harmless to do twice."""
        if key not in self._replays:
            self._replays[key] = self._capture(launches)
        self._replays[key]()

    def clear(self) -> None:
        """After a buffer has moved."""
        self._replays.clear()
        while self._graphs:
            self._graphs.pop().reset()

    def _capture(self, launches: Callable[[], None]) -> Callable[[], None]:
        if self._stream is None:  # in Triton's interpreter
            return launches
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):  # a capture that fails does not leave its stream by itself
                launches()  # compiles the kernels and gives cuBLAS its workspace, neither of which can be captured
                self._graphs.append(graph := torch.cuda.CUDAGraph())
                # Other threads go on allocating blocks meanwhile, which the default mode would forbid.
                with _no_collection(), torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                    launches()
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)
        return graph.replay


@contextmanager
def _no_collection() -> Iterator[None]:
    """Garbage may hold another decoder's graphs, and to destroy one in the middle of a capture would spoil it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
