"""The terminal: its two streams, text made safe to show on them, and progress bars."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from cortex.progress import Advance, Unit
from cortex.verify import CONTROLS

if TYPE_CHECKING:
    from rich.progress import Progress

stdout = Console(highlight=False, markup=False, emoji=False)
stderr = Console(highlight=False, markup=False, emoji=False, stderr=True)


def printable(text: str, style: str = "") -> Text:
    """Text from a document or a file name, with nothing left in it that a terminal or Rich would obey."""
    return Text(CONTROLS.sub("\ufffd", text), style)


def _display(unit: Unit) -> "Progress":
    from rich import progress as bars

    amount = bars.DownloadColumn() if unit == "bytes" else bars.TaskProgressColumn()
    label = bars.TextColumn("{task.description}", markup=False)
    columns = bars.SpinnerColumn(), label, bars.BarColumn(), amount, bars.TimeElapsedColumn()
    return bars.Progress(*columns, console=stderr, transient=True, redirect_stdout=False)


class Bars:
    """Draws progress on stderr, when that is a terminal."""

    def __init__(self) -> None:
        self._display: Progress | None = None

    @contextmanager
    def task(self, description: str, total: int | None, unit: Unit) -> Iterator[Advance]:
        """A task that begins within another gets a bar below its own."""
        if not stderr.is_terminal:
            yield lambda amount: None
            return
        with ExitStack() as stack:
            if (display := self._display) is None:
                display = self._display = stack.enter_context(_display(unit))
                stack.callback(setattr, self, "_display", None)
            task = display.add_task(printable(description).plain, total=total)
            stack.callback(display.remove_task, task)
            yield lambda done: display.advance(task, done)

    def note(self, message: str) -> None:
        stderr.print(printable(message, "dim"), soft_wrap=True)
