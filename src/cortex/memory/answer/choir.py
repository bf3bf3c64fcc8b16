"""The Choir: the language model as one question uses it. It is loaded only when a step needs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cortex import progress
from cortex.errors import ModelError
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus

if TYPE_CHECKING:
    from cortex.memory.answer.llm import Prompt, Reasoner, Reply
    from cortex.memory.answer.llm.calibration import Windows


class Choir:
    def __init__(self, load: Callable[[], Reasoner] | None, corpus: Corpus, is_named: bool = False) -> None:
        """A model that the caller has named must load. Without the default one, the span reader goes on alone."""
        self._load, self._corpus, self.is_named = load, corpus, is_named and load is not None
        self.absence: str | None = None
        """Why no language model read, once a step has wanted one."""
        self.fidelity: dict[str, int] = {}

    @cached_property
    def _reasoner(self) -> Reasoner | None:
        if self._load is None:
            self.absence = "No language model read this, so only plain look-ups can be answered."
            return None
        try:
            return self._load()
        except ModelError as error:
            if self.is_named:
                raise
            self.absence = f"No language model read this, because it could not be loaded. {error}"
            return None

    def is_present(self) -> bool:
        return self._reasoner is not None

    @property
    def name(self) -> str:
        assert self._reasoner
        return self._reasoner.name

    def reply(self, prompts: Sequence[Prompt]) -> list[Reply]:
        assert self._reasoner
        with progress.task("Reading with the language model"):
            return self._reasoner.reply(prompts)

    def usage(self) -> dict[str, Any] | None:
        reasoner = vars(self).get("_reasoner")
        return {"name": reasoner.name, **reasoner.tally} if reasoner else None

    @property
    def room(self) -> int:
        """How many characters of evidence it is shown at once."""
        return int(self._windows.seat * LOCK.dial.characters_per_token)

    @cached_property
    def tower(self) -> str:
        """The finest level of the map that fits. On this machine's processor it would cost more than the evidence."""
        assert self._reasoner
        if self._reasoner.is_local:
            return ""
        from cortex.memory.map.overview import seat

        level = seat(self._corpus, self._windows.tower)
        self.fidelity = {level.level: len(level.text.split())} if level else {}
        return level.text if level else ""

    @cached_property
    def _windows(self) -> Windows:
        from cortex.memory.answer.llm.calibration import windows_of

        assert self._reasoner
        return windows_of(self._reasoner)
