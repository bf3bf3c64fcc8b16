"""The Decoder interface: a causal language model, and the live sequences that it steps forward."""

import copy
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.errors import InputError
from cortex.inference import snapshots
from cortex.inference.cache import Cache, Store
from cortex.inference.chat import ChatTokenizer
from cortex.inference.sampling import Draws
from cortex.inference.sharing import SharedPasses
from cortex.settings import TurboQuantSettings

Floats = NDArray[np.float32]

PASS_ROWS = 192  # the most tokens in one pass, which bounds the memory in use and how long Ctrl-C waits


class Step(NamedTuple):
    """What the model makes of some tokens, a row for each. Entropies are in nats."""

    logits: Floats  # (rows, words)
    logit_entropy: Floats  # (rows,)
    attention_entropy: Floats  # (rows, layers): the mean over a layer's heads
    hidden: Floats  # (rows, size): the last hidden state, after the final norm


class Drawn(NamedTuple):
    """A Step whose logits stayed on the device, which drew a token from each row."""

    tokens: NDArray[np.int64]
    logit_entropy: Floats
    attention_entropy: Floats
    hidden: Floats


class Feed(NamedTuple):
    """Tokens to add to a sequence, and for how many of the last ones a row of the Step is wanted."""

    sequence: "Sequence"
    tokens: list[int]
    outputs: int = 1
    draws: Draws | None = None  # for `Decoder.draw`


def token_ids(tokens: Iterable[int]) -> list[int]:
    """Plain integers, from a list, an array or a tensor."""
    try:
        return list(map(operator.index, tokens))
    except TypeError as error:
        raise InputError("Tokens are a flat list of whole numbers. Encode text with `decoder.tokenizer`.") from error


class Decoder(ABC):
    """Threads may share a decoder, and then share its passes. A sequence belongs to one thread at a time."""

    name: str
    tokenizer: ChatTokenizer
    words: int  # the size of the vocabulary
    context: int  # the most positions that a sequence can have
    fingerprint: str  # the same for the same weights
    rope = ""  # the same for the same RoPE settings, where they are known
    store: Store
    can_draw = False

    @cached_property
    def shared(self) -> SharedPasses:
        return SharedPasses(PASS_ROWS)

    def start(self, compression: TurboQuantSettings | None = None) -> "Sequence":
        """An empty sequence. Its cache is compressed to 4 bits unless `compression` says otherwise."""
        return Sequence(self, Cache(self.store, compression or TurboQuantSettings()))

    def load(self, path: str | Path) -> "Sequence":
        """A sequence that `Sequence.save` wrote."""
        with self.store.guard(TurboQuantSettings()):
            cache, tokens, skipped = snapshots.read(Path(path), self.fingerprint, self.rope, self.store)
        return Sequence(self, cache, tokens, skipped)

    def step(self, feeds: list[Feed]) -> list[Step]:
        """Add tokens to several sequences as one batch. Prefill and decoding may be mixed."""
        return self._advance([Feed(sequence, token_ids(tokens), outputs) for sequence, tokens, outputs, *_ in feeds])

    def draw(self, feeds: list[Feed]) -> list[Drawn]:
        """The same, on a decoder that `can_draw`, with each feed's next tokens picked as its `draws` say."""
        return self._advance(
            [Feed(sequence, token_ids(tokens), count, draws) for sequence, tokens, count, draws in feeds]
        )

    def _advance(self, feeds: list[Feed]) -> list[Any]:
        self._check(feeds)
        done, steps = [0] * len(feeds), [list[Step]() for _ in feeds]
        while shares := _next_pass(feeds, done):
            for (number, share), step in zip(shares.items(), self._pass_once(list(shares.values())), strict=True):
                done[number] += len(share.tokens)
                if share.outputs or done[number] == len(feeds[number].tokens):
                    steps[number].append(step)
        return [
            parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
            for parts in steps
        ]

    def _pass_once(self, shares: list[Feed]) -> list[Step]:
        with self.store.guard(shares[0].sequence.cache.settings):
            for share in shares:
                share.sequence.cache.reserve(len(share.tokens))
            steps = self.shared.run(shares, self._run)
            for share in shares:
                share.sequence.cache.commit(len(share.tokens))
                share.sequence.tokens += share.tokens
        return steps

    def attention(self, sequence: "Sequence", tokens: list[int], layer: int) -> Floats:
        """How much these tokens, if they came next, would attend to each of the sequence's in one layer.

        Only as many of the last ones are used as fit in one pass.
        """
        trial = sequence.fork()
        feed = Feed(trial, tokens[-min(trial.cache.room, PASS_ROWS) :], 0)
        self._check([feed])
        with self.store.guard(trial.cache.settings):
            trial.cache.reserve(len(feed.tokens))
            return self._attention(feed, layer)[: len(sequence)]

    def _attention(self, feed: Feed, layer: int) -> Floats:
        """The mean over heads and new tokens. A model that cannot show its attention favours no position."""
        return np.full(len(feed.sequence), 1 / len(feed.sequence), np.float32)

    @abstractmethod
    def _run(self, feeds: list[Feed]) -> list[Step]:
        """One pass, which writes keys and values to positions that the caches have reserved."""

    def _check(self, feeds: list[Feed]) -> None:
        if len({id(feed.sequence) for feed in feeds}) < len(feeds):
            raise InputError("A sequence can be fed only once in a step.")
        for sequence, tokens, outputs, _ in feeds:
            if sequence.decoder is not self:
                raise InputError("That sequence belongs to another model.")
            if not tokens or not 0 <= outputs <= len(tokens):
                raise InputError("A step needs at least one token, and gives at most one output for each.")
            if min(tokens) < 0 or max(tokens) >= self.words:
                raise InputError(f"The tokens of {self.name} are numbered from 0 to {self.words - 1}.")
            self.check_fits(sequence.position + len(tokens))

    def check_fits(self, positions: int) -> None:
        if positions > self.context:
            raise InputError(
                f"The prompt takes {positions:,} tokens, and {self.name} reads at most {self.context:,}. "
                "Shorten it, or choose a model with a longer context window."
            )


def _next_pass(feeds: list[Feed], done: list[int]) -> dict[int, Feed]:
    """As much of each feed as one pass can take, by its number. The caches of a pass are all of one format."""
    shares, rows, settings = {}, PASS_ROWS, None
    for number, ((sequence, tokens, outputs, draws), start) in enumerate(zip(feeds, done, strict=True)):
        count = min(len(tokens) - start, sequence.cache.room, rows)
        if count and settings in (None, sequence.cache.settings):
            wanted = outputs - (len(tokens) - start - count)
            if draws and wanted > count:  # earlier passes gave the first outputs
                draws = draws._replace(uniforms=draws.uniforms[wanted - count :])
            shares[number] = Feed(sequence, tokens[start : start + count], min(max(wanted, 0), count), draws)
            rows, settings = rows - count, sequence.cache.settings
    return shares


class Sequence:
    """Some tokens and their KV cache."""

    def __init__(self, decoder: Decoder, cache: Cache, tokens: Iterable[int] = (), skipped: int = 0) -> None:
        self.decoder, self.cache, self.tokens = decoder, cache, list(tokens)
        self._skipped = skipped  # positions that `keep` left out
        # The earliest state, from which later ones can be worked out again.
        self._origin = cache.fork() if skipped else Cache(cache.store, cache.settings)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def position(self) -> int:
        """That of the next token."""
        return len(self) + self._skipped

    def append(self, tokens: Iterable[int], outputs: int = 1) -> Step:
        """Prefill, or add to a live sequence."""
        return self.decoder.step([Feed(self, list(tokens), outputs)])[0]

    def fork(self) -> "Sequence":
        """A sequence that goes its own way from here, and shares the cache so far."""
        twin = copy.copy(self)
        twin.cache, twin.tokens = self.cache.fork(), self.tokens.copy()
        return twin

    def roll_back(self, length: int) -> None:
        """Forget all but the first `length` tokens, as if the rest had never come.

        This costs nothing for the last 16. Further back, what was exact then may be compressed by now, and the
        tokens are read again. To return to a point cheaply, fork there.
        """
        if not self._origin.length <= length <= len(self):
            raise InputError(f"This sequence can go back to between {self._origin.length} and {len(self)} tokens.")
        tokens = self.tokens[:length]
        if self.cache.can_cut(length):
            self.cache.cut(length)
        else:
            self.cache = self._origin.fork()
        self.tokens = tokens[: self.cache.length]
        if len(self) < length:
            self.append(tokens[len(self) :], outputs=0)

    def keep(self, indices: Iterable[int]) -> "Sequence":
        """A new sequence that sees only these of the tokens, at the positions that they had, and goes on from here."""
        chosen = sorted({int(index) for index in indices})
        if not chosen or chosen[0] < 0 or chosen[-1] >= len(self):
            raise InputError(f"Choose at least one token to keep, from 0 to {len(self) - 1}.")
        cache = Cache(self.cache.store, self.cache.settings)
        with cache.store.guard(cache.settings):
            cache.reserve(len(chosen))
            for layer in range(cache.store.layers):
                keys, values = self.cache.read(layer)
                cache.write(layer, keys[:, chosen], values[:, chosen])
            cache.commit(len(chosen))
        return Sequence(self.decoder, cache, [self.tokens[index] for index in chosen], self.position - len(chosen))

    def save(self, path: str | Path) -> None:
        """Write the tokens and the cache, as compressed as it is, to one safetensors file."""
        snapshots.write(Path(path), self.decoder.fingerprint, self.decoder.rope, self.cache, self.tokens, self._skipped)
