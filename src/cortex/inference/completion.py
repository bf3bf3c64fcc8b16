"""Writes replies on any decoder: sampling, stopping, constraints and speculation.

A draft is fed with the newest token, and each of its tokens stands only if it is the very one that is sampled there.
So speculation changes no reply, greedy or seeded.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from cortex.errors import InputError
from cortex.inference.cache import UNDO
from cortex.inference.chat import TextStream
from cortex.inference.constraints import Constraint, Guide
from cortex.inference.decoder import Decoder, Drawn, Feed, Floats, Sequence, Step, token_ids
from cortex.inference.sampling import Sampler
from cortex.inference.speculation import ModelDrafter, PromptLookup
from cortex.settings import SamplingSettings

FinishReason = Literal["stop", "length", "context"]

_QUOTING = 4  # when this many of the newest tokens have appeared before, what followed them beats a draft model


@dataclass(frozen=True)
class Token:
    """A token of a reply, and the state of the model as it chose it."""

    id: int
    text: str  # what can be shown now, which may be nothing, or include text that was held back
    logit_entropy: float
    attention_entropy: Floats  # for each layer
    hidden: Floats
    logits: Floats | None = None  # before any constraint. None if the device drew the token


class Completion:
    """A reply being written. Iterate over it for its tokens, or `advance` several as one batch."""

    def __init__(
        self,
        sequence: Sequence,
        prompt: Iterable[int],
        *,
        max_tokens: int,
        sampling: SamplingSettings | None = None,
        stop: Iterable[str] = (),
        constraint: Constraint | None = None,
        speculate: bool = True,
        draft_model: Decoder | None = None,
    ) -> None:
        """`prompt` is the tokens that `sequence` does not hold yet, of which there must be at least one.

        Drafts come from repeated text, and from the `draft_model` while the reply is not part of a batch.
        """
        decoder, tokenizer = sequence.decoder, sequence.decoder.tokenizer
        self.sequence = sequence
        self.pending = token_ids(prompt)  # fed by the next step; extend it to put text before the model in mid-reply
        self.finish_reason: FinishReason | None = None
        if not self.pending or max_tokens < 1:
            raise InputError("A reply needs a prompt that is not empty, and room for at least one token.")
        if not isinstance(constraint, Constraint | None):
            raise InputError("Make a constraint with Constraint.json_schema, Constraint.regex or Constraint.choice.")
        decoder.check_fits(sequence.position + len(self.pending))
        # A decoder that draws is told what is allowed before the pass, and that is known only for the next token.
        self._left, self._speculate = max_tokens, speculate and not (constraint and decoder.can_draw)
        self._sample = Sampler(sampling or SamplingSettings())
        self._text = TextStream(tokenizer, [stop] if isinstance(stop, str) else stop)
        self._guide = constraint and Guide(constraint, tokenizer.spec, decoder.words, tokenizer.stop_tokens)
        self._lookup, self._drafter = PromptLookup(), draft_model and ModelDrafter(draft_model, tokenizer)
        self._has_begun = False
        self._unread = deque[Token]()  # a step may write several, and a loop may be left between them

    def __iter__(self) -> Iterator[Token]:
        while self._unread or not self.finish_reason:
            if not self._unread:
                self._unread += advance([self])[0]
            yield self._unread.popleft()

    def _feed(self, batch: int) -> Feed:
        sequence = self.sequence
        room = sequence.decoder.context - sequence.position - len(self.pending)
        # A full batch already keeps the processor busy, so its drafts are shorter.
        longest = min(UNDO // batch - 1, room, self._left - 1)
        draft = self._draft(longest, is_alone=batch == 1) if self._speculate and longest > 0 else []
        draws = None
        if sequence.decoder.can_draw:
            draws = self._sample.draws(1 + len(draft), self._guide.allowed() if self._guide else None)
        return Feed(sequence, self.pending + draft, 1 + len(draft), draws)

    def _draft(self, longest: int, is_alone: bool) -> list[int]:
        tokens = self.sequence.tokens + self.pending
        # The first token is not kept waiting while the draft model reads the prompt.
        if not (self._drafter and is_alone and self._has_begun):
            return self._lookup.draft(tokens, longest)
        draft = self._lookup.draft(tokens, longest, _QUOTING) or self._drafter.draft(tokens, longest)
        return list(takewhile(lambda token: token < self.sequence.decoder.words, draft))

    def _take(self, feed: Feed, step: Step | Drawn) -> list[Token]:
        draft, tokens = feed.tokens[len(self.pending) :], []
        for row, guess in enumerate([*draft, None]):
            logits = None
            if isinstance(step, Drawn):
                chosen = self._sample.accept(int(step.tokens[row]))
            else:
                logits = step.logits[row]
                chosen = self._sample(self._guide.mask(logits) if self._guide else logits)
            text = self._write(chosen, position=self.sequence.position - len(draft) + row)
            entropy = float(step.logit_entropy[row])
            tokens.append(Token(chosen, text, entropy, step.attention_entropy[row], step.hidden[row], logits))
            if self.finish_reason or chosen != guess:
                break
        if wrong := len(draft) + 1 - len(tokens):
            self.sequence.roll_back(len(self.sequence) - wrong)
        self.pending, self._has_begun = [tokens[-1].id], True
        return tokens

    def _write(self, token: int, position: int) -> str:
        decoder = self.sequence.decoder
        ended = token in decoder.tokenizer.stop_tokens
        text = "" if ended else self._text.add(token)
        self._left -= 1
        if ended or self._text.stopped or (self._guide and self._guide.follow(token)):
            self.finish_reason = "stop"
        elif not self._left:
            self.finish_reason = "length"
        elif position >= decoder.context:
            self.finish_reason = "context"
        return text + self._text.flush() if self.finish_reason else text


def advance(completions: list[Completion]) -> list[list[Token]]:
    """One step of one decoder for all that are unfinished. Gives each one's new tokens."""
    live = [completion for completion in completions if not completion.finish_reason]
    if not live:
        return [[] for _ in completions]
    decoder = live[0].sequence.decoder
    feeds = [completion._feed(batch=max(len(live), decoder.shared.width)) for completion in live]
    steps: Iterable[Step | Drawn] = decoder.draw(feeds) if decoder.can_draw else decoder.step(feeds)
    taken = {each: each._take(feed, step) for each, feed, step in zip(live, feeds, steps, strict=True)}
    return [taken.get(completion, []) for completion in completions]
