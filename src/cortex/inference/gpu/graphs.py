"""Runs a series of launches as a CUDA graph, so that a pass costs the host one call and not several hundred."""

from collections.abc import Callable, Hashable

import torch


class Graphs:
    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._replays: dict[Hashable, Callable[[], None]] = {}

    def run(self, key: Hashable, launches: Callable[[], None]) -> None:
        """`launches` must be the same for the same key, and harmless to do twice."""
        if key not in self._replays:
            self._replays[key] = self._capture(launches)
        self._replays[key]()

    def clear(self) -> None:
        """After a buffer has moved."""
        self._replays.clear()

    def _capture(self, launches: Callable[[], None]) -> Callable[[], None]:
        if self._stream is None:  # in Triton's interpreter
            return launches
        # A first run compiles the kernels and gives cuBLAS its workspace on this stream. Neither can be captured.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            launches()
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        # Other threads go on allocating blocks meanwhile, which the default mode would forbid.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            launches()
        return graph.replay
