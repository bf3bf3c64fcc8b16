"""The language model as a reader. It sees all the excerpts at once, so it can tell which overrules which."""

import math
import re
from collections.abc import Sequence
from statistics import fmean

from cortex.memory.answer.choir import Choir
from cortex.memory.answer.evidence.gather import as_prompt
from cortex.memory.answer.llm import prompts
from cortex.memory.answer.readers.protocol import Proposal
from cortex.memory.search.excerpts import Excerpt

_LABEL = re.compile(r"\A(?:the )?answer(?: is)?:? +|\*\*|`", re.IGNORECASE)
_LEAST = 1e-4  # probabilities are kept to four places


class LanguageModelReader:
    def __init__(self, choir: Choir, recurs: bool = False, background: str | None = None) -> None:
        """If the text `recurs`, its KV cache is worth saving.

        `background` is shown first, and is no evidence. With one, a local model can only copy from the excerpts.
        """
        self._choir, self._recurs, self._background = choir, recurs, background

    def read(self, question: str, excerpts: Sequence[Excerpt]) -> list[Proposal]:
        shown = (self._background or "") + as_prompt(excerpts)
        prompt = prompts.reading(question, shown, self._choir.tower, self._recurs)
        if self._background is not None:
            prompt = prompts.extracting(prompt, "\n".join(line.text for excerpt in excerpts for line in excerpt.lines))
        [reply] = self._choir.reply([prompt])
        lines = (_LABEL.sub("", line).strip().removeprefix("- ") for line in reply.text.splitlines())
        text = "; ".join(filter(None, lines))
        if not text or text.casefold().startswith(prompts.UNKNOWN.casefold()):
            return []
        if reply.declining is None:  # a server does not say how sure it is
            return [Proposal(text, "server", {})]
        [confirmed] = self._choir.reply([prompts.confirming(prompt, reply.text)])
        sure = confirmed.probabilities[0]
        signals = {
            "declining": _log_odds(reply.declining),
            "least_token": math.log(max(min(reply.probabilities), _LEAST)),
            "first_token": math.log(max(reply.probabilities[0], _LEAST)),
            "mean_token": fmean(math.log(max(probability, _LEAST)) for probability in reply.probabilities),
            "confirmed": _log_odds(sure if confirmed.text == "Yes" else 1 - sure),
        }
        return [Proposal(text, "model", signals)]


def _log_odds(probability: float) -> float:
    return math.log(max(probability, _LEAST) / max(1 - probability, _LEAST))
