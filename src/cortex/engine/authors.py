"""The model that answers, on this machine or behind an API. It turns a conversation into drafts."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from cortex.backends import Backend, LocalBackend, Pieces, Request, Usage
from cortex.engine.drafts import Draft, LocalDraft, RemoteDraft, Rules
from cortex.engine.lesson import Lesson
from cortex.engine.synapse import Synapse
from cortex.errors import InputError, StorageError
from cortex.folders import make_private, user_folder
from cortex.inference import Completion, Decoder, Message, PrefixCache, Sequence, draft_model_for
from cortex.settings import AdaptiveEngineSettings

_LEAST_ROOM = 256  # tokens that Cortex's own additions to a prompt must leave for the reply


class RemoteAuthor:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def check(self, messages: list[Message], rules: Rules) -> None:
        if rules.constraint:
            raise InputError(f"Only a local model's reply can be held to a form, and {self.backend.name} is remote.")
        sampling = rules.sampling
        if sampling.top_p < 1 or sampling.top_k or sampling.min_p:
            raise InputError(f"top_p, top_k and min_p apply only to a local model, and {self.backend.name} is remote.")
        RemoteDraft(self.backend, messages, rules).close()

    def takes(self, messages: list[Message]) -> bool:
        return True

    def drafts(self, messages: list[Message], rules: Iterable[Rules], *local_only: object) -> list[Draft]:
        return [RemoteDraft(self.backend, messages, each) for each in rules]


class LocalAuthor:
    def __init__(self, decoder: Decoder, settings: AdaptiveEngineSettings) -> None:
        self.decoder, self.backend = decoder, LocalBackend(decoder, settings)
        self.prefixes = PrefixCache(decoder, settings.turbo_quant)
        self._compression, self._draft_model = settings.turbo_quant, draft_model_for(decoder, settings)
        self._lesson = decoder.start(self._compression)
        self._lock = threading.Lock()

    def check(self, messages: list[Message], rules: Rules) -> None:
        LocalDraft(self.decoder.start(self._compression), self._encode(messages), rules)

    def takes(self, messages: list[Message]) -> bool:
        """Whether the model's template accepts these messages, and its window has room for a reply to them."""
        try:
            return len(self._encode(messages)) + _LEAST_ROOM <= self.decoder.context
        except InputError:
            return False

    def drafts(
        self,
        messages: list[Message],
        rules: Iterable[Rules],
        lesson: Lesson | None,
        check: Callable[[], None],
        again: bool = False,
    ) -> list[Draft]:
        """Drafts on one reading of the prompt. The lesson that it begins with is read once for all replies.

        `check` may raise to give up a long reading. `again` says that the same prompt is about to come again.
        """
        prompt, rules = self._encode(messages), list(rules)
        sequence = self.prefixes.resume(prompt)
        reused = len(sequence)
        if lesson and len(sequence) < (length := self.length_of(lesson)):
            sequence, reused = self._learnt(prompt[:length], lesson.stock, check)
        pending = self.prefixes.read_ahead(sequence, prompt[len(sequence) :], check)
        if (again or len(rules) > 1) and len(pending) > 1:
            sequence.append(pending[:-1], outputs=0)
            self.prefixes.remember(sequence)
            pending = pending[-1:]
        return [LocalDraft(sequence.fork(), pending, each, reused, self._draft_model) for each in rules]

    def length_of(self, lesson: Lesson | None) -> int:
        """The tokens that every prompt behind this lesson begins with."""
        if not lesson:
            return 0
        one, other = (self._encode([*lesson.messages, _said("user", text)]) for text in "a1")
        return PrefixCache.common_length(one, other) - 1

    def _learnt(self, tokens: list[int], stock: bool, check: Callable[[], None]) -> tuple[Sequence, int]:
        """A sequence that holds a lesson's tokens, and how many of them did not have to be read."""
        # One file for each model, so the folder does not grow as the workers or the settings change.
        path = (
            user_folder("cache")
            / "lessons"
            / f"{sha256(self.decoder.fingerprint.encode()).hexdigest()[:32]}.safetensors"
        )
        with self._lock:
            if not self._holds(tokens) and stock:
                with suppress(StorageError):
                    self._lesson = self.decoder.load(path)
            if self._holds(tokens):
                return self._lesson.fork(), len(tokens)
            sequence = self.decoder.start(self._compression)
            sequence.append(self.prefixes.read_ahead(sequence, tokens, check), outputs=0)
            self._lesson = sequence.fork()
            if stock:
                with suppress(StorageError, OSError):  # it would only have saved time
                    make_private(path.parent)
                    sequence.save(path)
            return sequence, 0

    def _encode(self, messages: list[Message]) -> list[int]:
        return self.decoder.tokenizer.encode_chat(messages, self.decoder.context)

    def _holds(self, tokens: list[int]) -> bool:
        return self._lesson.tokens == tokens and self._lesson.cache.settings == self._compression


class LandmarkBackend(Backend):
    """The main model as a worker. It sees the landmarks of a reply's cache, and then the task as a further turn."""

    def __init__(self, sequence: Sequence, synapse: Synapse, settings: AdaptiveEngineSettings) -> None:
        self.name, self._sequence, self._settings = sequence.decoder.name, sequence.fork(), settings
        self._synapse = synapse.fork()

    def write(self, request: Request) -> Pieces:
        task = _said("user", "\n\n".join(message["content"] for message in request.messages))
        tokenizer = self._sequence.decoder.tokenizer
        one, other = (tokenizer.encode_chat([_said("user", "?"), _said("assistant", text), task]) for text in "a1")
        turn = one[len(one) - PrefixCache.common_length(one[::-1], other[::-1]) :]  # from the end of the main reply
        view = self._synapse.view(self._sequence, turn)
        sampling = self._settings.sampling.model_copy(update=request.model_dump(include={"temperature", "seed"}))
        seen, written = len(view) + len(turn), 0
        completion = Completion(view, turn, max_tokens=request.max_tokens, sampling=sampling, stop=request.stop)
        for token in completion:
            written += 1
            yield token.text
        return completion.finish_reason or "stop", Usage(seen, written)


def _said(role: str, content: str) -> Message:
    return {"role": role, "content": content}
