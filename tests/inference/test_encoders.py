import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from cortex.errors import InputError, ModelError
from cortex.inference import CrossEncoder, Embedder, SpanModel
from cortex.memory.lock import LOCK

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
READER = "deepset/roberta-base-squad2", "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4"
BRIDGE = "The harbour bridge opened in March 1932, eight years after work on it began."
PAIRS = [
    ("When did the bridge open?", BRIDGE),
    ("Who painted the lighthouse?", BRIDGE),
    ("What is the rent?", "Café owners in Zürich pay 1,250 francs a month; they don't pay for water."),
    ("Why?", "No."),
]


def pretrained(kind, name, revision):
    return kind.from_pretrained(name, revision=revision), transformers.AutoTokenizer.from_pretrained(
        name, revision=revision
    )


@torch.no_grad()
def expected_scores(model, tokenizer, **options):
    return [model(**tokenizer(*pair, return_tensors="pt", **options)).logits.item() for pair in PAIRS]


@torch.no_grad()
def assert_reads_alike(reader, model, tokenizer, tolerance):
    for pair, [window] in zip(PAIRS, reader.read(PAIRS), strict=True):
        inputs = tokenizer(*pair, return_tensors="pt", return_offsets_mapping=True)
        offsets, passage = inputs.pop("offset_mapping")[0], [part == 1 for part in inputs.sequence_ids()]
        start, end = (logits[0].numpy() for logits in model(**inputs).to_tuple())
        assert window.offsets.tolist() == offsets[passage].tolist()
        errors = np.hstack([window.start - start[passage], window.end - end[passage]])
        assert np.sqrt(np.mean(errors**2)) < tolerance
        assert window.null == pytest.approx(start[0] + end[0], abs=4 * tolerance)


def best_span(windows, passage):
    window = max(windows, key=lambda window: window.start.max() + window.end.max())
    return passage[window.offsets[window.start.argmax(), 0] : window.offsets[window.end.argmax(), 1]]


def test_the_reranker_matches_transformers():
    expected = expected_scores(*pretrained(transformers.AutoModelForSequenceClassification, *RERANKER))
    assert CrossEncoder.load(*RERANKER).score(PAIRS) == pytest.approx(expected, abs=0.1)


@torch.no_grad()
def test_the_embedder_matches_transformers():
    pin, texts = LOCK.embedding.model.values(), [text for pair in PAIRS for text in pair]
    model, tokenizer = pretrained(transformers.AutoModel, *pin)
    means = torch.cat([model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts])
    expected, found = torch.nn.functional.normalize(means).numpy(), Embedder.load(*pin).embed(texts)
    assert np.linalg.norm(found - expected, axis=1).max() < 0.1  # int8 moves one by 0.06, and other words by 0.7


def test_the_reader_matches_transformers():
    reader = SpanModel.load(*READER)
    # Logits span about 15. A pair that the model is torn over, like the third, moves four times as far as most.
    assert_reads_alike(reader, *pretrained(transformers.AutoModelForQuestionAnswering, *READER), tolerance=0.35)
    [answered], [declined] = reader.read(PAIRS[:2])
    assert best_span([answered], BRIDGE) == "March 1932"
    assert answered.start.max() + answered.end.max() > answered.null
    assert declined.start.max() + declined.end.max() < declined.null


SHAPES = [
    {},
    {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1, "dtype": torch.bfloat16},
    {
        "hidden_size": 192,
        "intermediate_size": 64,
        "num_hidden_layers": 3,
        "dtype": torch.float16,
        "layer_norm_eps": 0.1,
    },
]


@pytest.mark.parametrize("family", ["Bert", "Roberta"])
@pytest.mark.parametrize("changes", SHAPES)
def test_random_models_match_transformers(tiny_model, family, changes):
    folder, *reference = tiny_model(f"{family}ForSequenceClassification", **changes)
    assert CrossEncoder.load(str(folder)).score(PAIRS) == pytest.approx(expected_scores(*reference), abs=0.04)
    folder, *reference = tiny_model(f"{family}ForQuestionAnswering", **changes)
    assert_reads_alike(SpanModel.load(str(folder)), *reference, tolerance=0.03)


def test_only_the_second_text_is_cut_to_fit():
    reference = pretrained(transformers.AutoModelForSequenceClassification, *RERANKER)
    expected = expected_scores(*reference, truncation="only_second", max_length=14)
    reranker = CrossEncoder.load(*RERANKER)
    assert reranker.score(PAIRS, max_tokens=14) == pytest.approx(expected, abs=0.15)
    long_pair = [("When?", BRIDGE * 100)]
    assert reranker.score(long_pair, max_tokens=10**6) == reranker.score(long_pair)


def test_a_question_that_leaves_no_room_is_refused():
    with pytest.raises(InputError, match="Shorten it"):
        CrossEncoder.load(*RERANKER).score(PAIRS, max_tokens=9)
    with pytest.raises(InputError, match="Shorten it"):
        SpanModel.load(*READER).read([("why " * 450, BRIDGE)])


def test_a_long_passage_is_read_to_its_end_in_overlapping_windows():
    passage = "Gulls circle the quay, and the tide goes out. " * 70 + BRIDGE
    [windows] = SpanModel.load(*READER).read([(PAIRS[0][0], passage)])
    spans = np.array([(window.offsets[0, 0], window.offsets[-1, 1]) for window in windows])
    assert len(spans) > 2 and spans[0, 0] == 0 and spans[-1, 1] == len(passage)
    assert (spans[:-1, 1] - spans[1:, 0] > 300).all()
    assert best_span(windows, passage) == "March 1932"


def test_nothing_in_gives_nothing_out():
    assert CrossEncoder.load(*RERANKER).score([]).shape == (0,)
    assert np.isfinite(CrossEncoder.load(*RERANKER).score([("", "")])).all()
    assert SpanModel.load(*READER).read([]) == []
    [[window]] = SpanModel.load(*READER).read([("Why?", "")])
    assert window.start.shape == (0,) and window.offsets.shape == (0, 2) and np.isfinite(window.null)


def test_a_result_does_not_depend_on_the_batch_or_on_other_threads():
    random = np.random.default_rng(0)
    pairs = [("When did it open?", (BRIDGE * 9)[: random.integers(1, 600)]) for _ in range(40)]
    reranker, reader = CrossEncoder.load(*RERANKER), SpanModel.load(*READER)
    with ThreadPoolExecutor(4) as pool:
        reads = pool.map(lambda pair: reader.read([pair])[0], pairs[:4])
        alone = list(pool.map(lambda pair: reranker.score([pair])[0], pairs))
    assert reranker.score(pairs).tolist() == alone
    for [single], [together] in zip(reads, reader.read(pairs[:4]), strict=True):
        assert (single.start == together.start).all() and single.null == together.null


def test_a_model_is_loaded_once():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: CrossEncoder.load(*RERANKER), range(4)))) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_warm_start_is_light_and_survives_a_fork_and_any_thread_count(python):
    expected = CrossEncoder.load(*RERANKER).score(PAIRS).tolist()
    script = f"""
import os, sys
from cortex.inference import CrossEncoder
assert "numba" not in sys.modules
score = lambda: CrossEncoder.load(*{RERANKER}).score({PAIRS}).tolist()
assert score() == {expected}
if os.fork() == 0:
    os._exit(score() != {expected})
print(os.wait()[1], *(name for name in ("torch", "scipy.linalg", "httpx2", "filelock") if name in sys.modules))
"""
    assert python("-c", script, NUMBA_NUM_THREADS="5")().split() == ["0"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["DebertaV2ForSequenceClassification"]}, "is a DebertaV2ForSequenceClassification"),
        ({"architectures": ["BertForQuestionAnswering"]}, "needs a BertForSequenceClassification"),
        ({"id2label": {"0": "no", "1": "yes"}}, "one output label"),
        ({"hidden_act": "relu"}, "gelu"),
        ({"num_attention_heads": 4}, "head size"),
        ({"hidden_size": None}, "malformed"),
        ({"num_hidden_layers": 3}, r"no tensor bert\.encoder\.layer\.2"),
        ({"vocab_size": 10}, "more tokens than"),
    ],
)
def test_an_unsuitable_model_is_refused_with_the_reason(tiny_model, changes, message):
    folder, *_ = tiny_model("BertForSequenceClassification")
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(ModelError, match=message):
        CrossEncoder.load(str(folder))
