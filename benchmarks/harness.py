"""What the benchmarks share: their arguments, interleaved timing, and the table of figures beside targets."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from rich.console import Console
from rich.table import Table


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=default, help="the folder of evaluation sets")
    parser.add_argument("--quick", action="store_true", help="a small sample that ends within 50 s")
    return parser


def without_a_language_model() -> None:
    """For benchmarks of other things, whose times it would swamp. Child processes inherit this."""
    os.environ.setdefault("CORTEX_MEMORY__MODEL", "none")


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def interleaved(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's median seconds. They take turns, so a drift in the machine's speed hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


class Scoreboard:
    """Collects figures, prints each beside its peer and its target, and exits 1 if a target was missed."""

    def __init__(self, title: str) -> None:
        self._table = Table("Measure", "Cortex", "Peer", "Target", "", title=title)
        self._missed = False

    def add(
        self,
        measure: str,
        value: float,
        unit: str = "",
        *,
        peer: str = "",
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        target, met = "", None
        if at_least is not None:
            target, met = f"≥ {at_least:g}{unit}", value >= at_least
        if at_most is not None:
            target, met = f"≤ {at_most:g}{unit}", value <= at_most
        self._missed |= met is False
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        self._table.add_row(
            measure, f"{value:.3g}{unit}" if value < 100 else f"{value:,.0f}{unit}", peer, target, verdict
        )

    def finish(self) -> NoReturn:
        Console(width=140, markup=False).print(self._table)
        sys.exit(int(self._missed))
