"""Drafts for speculative decoding: guesses at a reply's next tokens, which the model then checks in one pass."""

import numpy as np

from cortex.inference.cache import UNDO
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import PASS_ROWS, Decoder
from cortex.inference.prefixes import PrefixCache
from cortex.settings import TurboQuantSettings

# How long a looked-up draft may be, by how many of the newest tokens match. Up to six rows cost about as much as one.
_LOOKUPS = {8: UNDO - 1, 4: 5, 2: 2}

_LONGEST = 5  # tokens of a draft model's draft
_LEAST_CHANCE = 0.4  # that the draft so far stands, by the draft model's own odds, for it to guess another token
_READ, _HELD = PASS_ROWS, 4 * PASS_ROWS  # it starts on this many of the newest tokens, and again once it holds more
_UNSETTLED = 3  # tokens at the end of a text, which may be split otherwise once more of it has come
_PATIENCE, _REST = 16, 32  # after this many more wasted passes than tokens gained can pay for, it rests for some steps
_PASSES_A_TOKEN = 5  # of the draft model, that cost about as much as one of the model


class PromptLookup:
    """Drafts what followed the last time that the newest tokens appeared."""

    def __init__(self) -> None:
        self._history = ""  # a character for each token, which str.rfind searches quickly

    def draft(self, tokens: list[int], longest: int, least_match: int = 0) -> list[int]:
        """`tokens` go on from those of the last call."""
        history = self._history = self._history + "".join(map(chr, tokens[len(self._history) :]))
        for matched, length in _LOOKUPS.items():
            if least_match <= matched < len(history) and (found := history.rfind(history[-matched:], 0, -1)) >= 0:
                return list(map(ord, history[found + matched :][: min(length, longest)]))
        return []


class ModelDrafter:
    """Drafts with a small model. The two models exchange text, so their tokenizers need not be the same."""

    def __init__(self, small: Decoder, tokenizer: ChatTokenizer) -> None:
        """`tokenizer` is the large model's."""
        self._large, self._small = tokenizer, small.tokenizer
        self._sequence = small.start(TurboQuantSettings(enabled=False))
        self._held = min(_HELD, small.context - _LONGEST)
        self._tokens: list[int] = []  # the text so far, as the small model's
        self._seen = 0  # how many of the large model's tokens that is
        self._last: list[int] = []
        self._credit, self._resting = _PATIENCE, 0

    def draft(self, tokens: list[int], longest: int) -> list[int]:
        """`tokens` go on from those of the last call."""
        gained = PrefixCache.common_length(self._last, tokens[self._seen :])
        self._credit, self._last = min(self._credit + gained * _PASSES_A_TOKEN, _PATIENCE), []
        if self._credit < 0:
            self._credit, self._resting = _PATIENCE // 2, _REST
        if self._resting:
            self._resting -= 1
            return []
        self._catch_up(tokens)
        if self._tokens:
            text = _continuation(self._small, self._tokens[-1:], self._guess(min(longest, _LONGEST)))
            # Some tokenizers put a space before a text, so the draft is encoded behind the last token if it can be.
            joined = self._large.encode_raw(self._large.decode_raw(tokens[-1:]) + text)
            self._last = (joined[1:] if joined[:1] == tokens[-1:] else self._large.encode_raw(text))[:_LONGEST]
        return self._last[:longest]

    def _catch_up(self, tokens: list[int]) -> None:
        fresh = tokens[self._seen :]
        if self._seen and len(fresh) < _READ and len(self._tokens) < self._held:
            text = _continuation(self._large, tokens[self._seen - 1 : self._seen], fresh)
            self._tokens[-_UNSETTLED:] = self._small.encode_raw(
                self._small.decode_raw(self._tokens[-_UNSETTLED:]) + text
            )
        else:
            self._tokens = self._small.encode_raw(self._large.decode_raw(tokens[-_READ:]))[-_READ:]
        self._tokens, self._seen = self._tokens[-self._held :], len(tokens)

    def _guess(self, longest: int) -> list[int]:
        sequence, guesses, chance = self._sequence, list[int](), 1.0
        sequence.roll_back(PrefixCache.common_length(sequence.tokens, self._tokens[:-1]))
        while len(guesses) < longest and chance >= _LEAST_CHANCE:
            [logits] = sequence.append(guesses[-1:] or self._tokens[len(sequence) :]).logits
            guesses.append(int(logits.argmax()))
            chance /= float(np.exp(logits - logits[guesses[-1]]).sum())
            self._credit -= 1
        return guesses


def _continuation(tokenizer: ChatTokenizer, before: list[int], tokens: list[int]) -> str:
    """The text that `tokens` add. Some tokenizers would drop a space from its start, if they were decoded alone."""
    return tokenizer.decode_raw(before + tokens)[len(tokenizer.decode_raw(before)) :]
