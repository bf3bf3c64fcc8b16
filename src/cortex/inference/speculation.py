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
# A pass of the draft model spends one credit, and a token gained earns several. With none left, it rests for a while.
_MOST_CREDIT, _CREDIT_A_TOKEN, _STEPS_OF_REST = 32, 5, 32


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
        self._credit, self._resting = _MOST_CREDIT, 0

    def draft(self, tokens: list[int], longest: int) -> list[int]:
        """`tokens` go on from those of the last call."""
        gained = PrefixCache.common_length(self._last, tokens[self._seen :])
        self._credit, self._last = min(self._credit + gained * _CREDIT_A_TOKEN, _MOST_CREDIT), []
        if self._credit < 0:
            self._credit, self._resting = _MOST_CREDIT // 4, _STEPS_OF_REST
        if self._resting:
            self._resting -= 1
            return []
        self._catch_up(tokens)
        if self._tokens:
            text = _decode_after(self._small, self._tokens, self._guess(min(longest, _LONGEST)))
            self._last = _encode_after(self._large, tokens, text)[:_LONGEST]
        return self._last[:longest]

    def _catch_up(self, tokens: list[int]) -> None:
        seen, fresh = tokens[: self._seen], tokens[self._seen :]
        if seen and len(fresh) < _READ and len(self._tokens) < self._held:
            settled, ending = self._tokens[:-_UNSETTLED], self._tokens[-_UNSETTLED:]
            text = _decode_after(self._small, settled, ending) + _decode_after(self._large, seen, fresh)
            self._tokens = settled + _encode_after(self._small, settled, text)
        else:
            self._tokens = self._small.encode_raw(self._large.decode_raw(tokens[-_READ:]))[-_READ:]
        words, self._seen = self._sequence.decoder.words, len(tokens)
        self._tokens = [token for token in self._tokens[-self._held :] if token < words]

    def _guess(self, longest: int) -> list[int]:
        sequence, guesses, chance = self._sequence, list[int](), 1.0
        sequence.roll_back(PrefixCache.common_length(sequence.tokens, self._tokens[:-1]))
        while len(guesses) < longest and chance >= _LEAST_CHANCE:
            [logits] = sequence.append(guesses[-1:] or self._tokens[len(sequence) :]).logits
            guesses.append(int(logits.argmax()))
            chance /= float(np.exp(logits - logits[guesses[-1]]).sum())
            self._credit -= 1
        return guesses


def _decode_after(tokenizer: ChatTokenizer, before: list[int], tokens: list[int]) -> str:
    """The text that `tokens` add. Decoded alone, they would lose an opening space with some tokenizers."""
    return tokenizer.decode_raw(before[-2:] + tokens)[len(tokenizer.decode_raw(before[-2:])) :]


def _encode_after(tokenizer: ChatTokenizer, before: list[int], text: str) -> list[int]:
    """The tokens that `text` adds. Encoded alone, it would gain an opening space with some tokenizers."""
    ending = tokenizer.decode_raw(before[-2:])
    alone, joined = tokenizer.encode_raw(ending), tokenizer.encode_raw(ending + text)
    return joined[len(alone) :] if joined[: len(alone)] == alone else tokenizer.encode_raw(text)
