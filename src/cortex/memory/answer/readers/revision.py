"""The language model as the reader of a later text: does that change an answer which has been found?

Shown both texts with the bare question, a small model gives the one that has the question's words.
"""

from collections.abc import Sequence

from cortex.memory.answer.choir import Choir
from cortex.memory.answer.evidence.gather import as_prompt
from cortex.memory.answer.llm import prompts
from cortex.memory.answer.readers.language_model import log_odds
from cortex.memory.answer.readers.protocol import Proposal
from cortex.memory.fences.answers import ClosedAnswer
from cortex.memory.fences.support import as_premise
from cortex.memory.search.excerpts import Excerpt


class RevisionReader:
    def __init__(self, choir: Choir, earlier: ClosedAnswer) -> None:
        self._choir, self._earlier = choir, earlier

    def read(self, question: str, excerpts: Sequence[Excerpt]) -> list[Proposal]:
        earlier = self._earlier
        [reply] = self._choir.reply([prompts.revising(question, earlier.text, as_premise(earlier.places), as_prompt(excerpts))])
        import os
        if os.environ.get("DBG"): print("REV", question, "|", earlier.text[:50], "|", reply.declining and round(reply.declining,3), repr(reply.text), flush=True)
        if not reply.text or reply.text.startswith(prompts.SAME):
            return []
        return [Proposal(reply.text.partition("\n")[0], "revision", {"declining": log_odds(reply.declining or 0)})]
