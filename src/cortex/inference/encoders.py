"""The encoders: they score a pair of texts, find an answer's span, judge entailment, or embed a text."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import InputError, ModelError
from cortex.inference.devices import choose_device
from cortex.inference.hub import ModelFiles
from cortex.settings import load_settings

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]

_BATCH_TOKENS = 2048  # bounds the memory in use, and how long Ctrl-C waits
_WINDOW_TOKENS, _OVERLAP_TOKENS = 384, 128  # what SQuAD readers are trained on
# Starting PyTorch takes seconds, and a whole question on the CPU less than one. So `auto` leaves a process that has
# not started it on the CPU until a model has read this many tokens, which is some ten questions.
_WORTH_A_GPU = 50_000

_loaded: dict[tuple[type, str, str | None, str], "_Encoder"] = {}
_loading = threading.Lock()


class _Encoder:
    _task: ClassVar[str]
    _networks: ClassVar[tuple[str, ...]] = ("Bert", "Roberta")
    _labels: ClassVar[tuple[str, ...]] = ()

    def __init__(self, files: ModelFiles, device: str = "cpu") -> None:
        # Imported here, so that nobody pays for numba until a model is loaded.
        from cortex.inference import bert, bert_weights, tokens

        job = bert_weights.Job(self._task, self._networks, self._labels)
        self._shape, self._arrays = bert_weights.load_pack(files, job)
        weights = bert.Weights(*(self._arrays[name] for name in bert.Weights._fields))
        self._on_cpu = partial(bert.forward, weights, self._shape.heads, self._shape.epsilon)
        self._network: Callable[[list[Ints], bool], Floats] = self._on_cpu
        self._files, self._automatic, self._undecided, self._tokens_read = files, device == "auto", device == "auto", 0
        if not self._automatic:
            self._move(device)
        markers = "roberta" if self._shape.family == "roberta" else "bert"
        self._tokenizer = tokens.Tokenizer(self._arrays["tokenizer"].tobytes(), markers)
        self._longest = len(weights.positions)

    @classmethod
    def load(cls, model: str, revision: str | None = None, device: str | None = None) -> Self:
        """A model by its Hugging Face id or its folder. It is loaded once a process, and threads may share it.

        `device` is as the gpu.device setting, which it defaults to.
        """
        key = cls, model, revision, device or load_settings().gpu.device
        with _loading:
            if key not in _loaded:
                _loaded[key] = cls(ModelFiles(model, revision), key[-1])
            return cast(Self, _loaded[key])

    def _move(self, wanted: str) -> None:
        if (device := choose_device(wanted)) != "cpu":
            from cortex.inference.torch_encoder import TorchNetwork

            self._network = TorchNetwork(self._files, self._shape.first_position, device)

    def _forward(self, batch: list[Ints], first_only: bool) -> Floats:
        self._tokens_read += sum(map(len, batch))
        try:
            if self._undecided and (self._tokens_read > _WORTH_A_GPU or _torch_is_running()):
                with _loading:
                    if self._undecided:
                        self._undecided = False
                        self._move("auto")
            return self._network(batch, first_only)
        except ModelError as error:  # the GPU is full, or transformers cannot load what the CPU's network could
            if not self._automatic:
                raise
            progress.note(f"{error} Using the processor.")
            self._network = self._on_cpu
            return self._on_cpu(batch, first_only)

    def _openings(self, pairs: Sequence[tuple[str, str]], limit: int, room: int) -> dict[str, list[int]]:
        """For each first text, the tokens that come before the second, which must be left `room` of `limit`."""
        tokenizer = self._tokenizer
        openings = {
            text: [tokenizer.first, *tokenizer.encode(text), *tokenizer.between] for text in {pair[0] for pair in pairs}
        }
        if (needed := max(map(len, openings.values()), default=0) + 1) > limit - room:
            raise InputError(
                f"The question takes {needed} of the {limit} tokens that the model reads at once, "
                "which leaves too few for a passage. Shorten it."
            )
        return openings

    def _join(self, opening: list[int], second: list[int]) -> Ints:
        tokens = np.zeros((len(opening) + len(second) + 1, 3), np.int32)
        tokens[:, 0] = [*opening, *second, self._tokenizer.separator]
        tokens[:, 1] = np.arange(len(tokens))
        tokens[len(opening) :, 2] = self._shape.family == "bert" and self._shape.segments > 1
        return tokens

    def _states(self, sequences: Iterable[Ints], first_only: bool) -> Iterator[Floats]:
        """The last hidden states of each sequence in turn."""
        for batch in _batches(sequences):
            lengths = [1 if first_only else len(sequence) for sequence in batch]
            yield from np.split(self._forward(batch, first_only), np.cumsum(lengths)[:-1])

    def _windows(self, taken: int, length: int) -> list[slice]:
        """Overlapping parts of a text, each of which fits beside `taken` other tokens."""
        # A long question stretches the window, as far as the model allows, rather than squeeze the passage.
        room = min(max(_WINDOW_TOKENS - taken - 1, 2 * _OVERLAP_TOKENS), self._longest - taken - 1)
        overlap = min(_OVERLAP_TOKENS, room // 2)
        return [slice(start, start + room) for start in range(0, max(length - overlap, 1), room - overlap)]

    def _linear(self, name: str, inputs: Floats) -> Floats:
        # einsum stays off BLAS, whose threads would spin on the cores that the kernels need.
        layer = self._arrays[name]
        return cast(Floats, np.einsum("ri,oi->ro", inputs, layer[:, :-1]) + layer[:, -1])


def _torch_is_running() -> bool:
    return "torch" in sys.modules


def _batches(sequences: Iterable[Ints]) -> Iterator[list[Ints]]:
    batch: list[Ints] = []
    tokens = 0
    for sequence in sequences:
        if batch and tokens + len(sequence) > _BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(sequence)
        tokens += len(sequence)
    if batch:
        yield batch


class Embedder(_Encoder):
    """An embedding model, as sentence-transformers runs one with mean pooling."""

    _task = "Model"
    _networks = ("Bert",)

    @property
    def tokenizer_json(self) -> bytes:
        return self._arrays["tokenizer"].tobytes()

    def embed(self, texts: Sequence[str], max_tokens: int = 256) -> Floats:
        """A row of length 1 for each text."""
        tokenizer, limit = self._tokenizer, min(max_tokens, self._longest) - 2
        sequences = (self._join([tokenizer.first], tokenizer.encode(text)[:limit]) for text in texts)
        means = [states.mean(axis=0) for states in self._states(sequences, first_only=False)]
        rows = np.array(means, np.float32).reshape(len(texts), self._shape.size)
        return cast(Floats, rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def embed_tokens(self, tokens: Iterable[int]) -> Iterator[Floats]:
        """Each token's last hidden state, when it is a text by itself."""
        sequences = (self._join([self._tokenizer.first], [token]) for token in tokens)
        return (states[1] for states in self._states(sequences, first_only=False))


class CrossEncoder(_Encoder):
    """Scores how well a passage answers a query."""

    _task = "ForSequenceClassification"

    def score(self, pairs: Sequence[tuple[str, str]], max_tokens: int = 512) -> NDArray[np.float32]:
        """One logit a pair. The second text is cut so that the pair fits `max_tokens` and the model."""
        limit = min(max_tokens, self._longest)
        openings = self._openings(pairs, limit, room=1)
        sequences = (
            self._join(openings[first], self._tokenizer.encode(second)[: limit - len(openings[first]) - 1])
            for first, second in pairs
        )
        pooled = (np.tanh(self._linear("pool", state)) for state in self._states(sequences, first_only=True))
        return np.array([self._linear("output", row).item() for row in pooled], np.float32)

    def knows(self, word: str) -> bool:
        """Is it a whole word of the vocabulary? A misspelling seldom is."""
        return len(self._tokenizer.encode(word)) == 1


@dataclass(frozen=True)
class SpanLogits:
    """How likely the answer is to start and to end at each of a passage's tokens, in one window of it."""

    start: NDArray[np.float32]
    end: NDArray[np.float32]
    offsets: NDArray[np.int32]  # (tokens, 2): where each begins and ends in the passage, in characters
    null: float  # the start and end logits of "no answer here", summed


class SpanModel(_Encoder):
    """Finds where in a passage a question is answered."""

    _task = "ForQuestionAnswering"

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[list[SpanLogits]]:
        """For each (question, passage), the logits of overlapping windows that cover the whole passage."""
        openings = self._openings(pairs, self._longest, room=self._longest // 4)
        windows = []
        for number, (question, passage) in enumerate(pairs):
            ids, offsets = self._tokenizer.locate(passage)
            opening = openings[question]
            windows += [(number, opening, ids[part], offsets[part]) for part in self._windows(len(opening), len(ids))]
        sequences = (self._join(opening, ids) for _, opening, ids, _ in windows)
        results: list[list[SpanLogits]] = [[] for _ in pairs]
        for (number, opening, _, offsets), states in zip(windows, self._states(sequences, False), strict=True):
            logits = self._linear("output", states)
            start, end = logits[len(opening) : -1].T.copy()
            results[number].append(SpanLogits(start, end, offsets, float(logits[0].sum())))
        return results


class EntailmentModel(_Encoder):
    """Judges whether a hypothesis follows from a premise."""

    _task = "ForSequenceClassification"
    _networks = ("DebertaV2",)
    _labels = ("entailment", "neutral", "contradiction")

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Floats]:
        """For each (premise, hypothesis), the probabilities of entailment, neutrality and contradiction.

        There is a row of them for each of the overlapping windows that cover the whole premise.
        """
        tokenizer = self._tokenizer
        ids = {text: tokenizer.encode(text) for text in {text for pair in pairs for text in pair}}
        if (needed := max((len(ids[each]) for _, each in pairs), default=0)) > (most := self._longest * 3 // 4):
            raise InputError(f"The statement takes {needed} tokens, and the model can judge {most}. Shorten it.")
        windows = [self._windows(len(ids[hypothesis]) + 2, len(ids[premise])) for premise, hypothesis in pairs]
        sequences = (
            self._join([tokenizer.first, *ids[premise][part], *tokenizer.between], ids[hypothesis])
            for (premise, hypothesis), parts in zip(pairs, windows, strict=True)
            for part in parts
        )
        rows = map(self._probabilities, self._states(sequences, first_only=True))
        return [np.concatenate([next(rows) for _ in parts]) for parts in windows]

    def is_common(self, word: str) -> bool:
        """Is it more often written without a capital? The vocabulary lists its pieces from the commonest down."""
        plain, capitalised = self._tokenizer.encode(word.lower()), self._tokenizer.encode(word.title())
        return len(plain) == 1 and (len(capitalised) > 1 or plain < capitalised)

    def _probabilities(self, state: Floats) -> Floats:
        pooled = self._linear("pool", state)
        pooled *= (1 + np.array([math.erf(value) for value in (pooled[0] / math.sqrt(2)).tolist()], np.float32)) / 2
        logits = self._linear("output", pooled)
        odds = np.exp(logits - logits.max())
        return cast(Floats, odds / odds.sum())
