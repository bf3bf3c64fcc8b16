import json

import numpy as np
import pytest
import torch
import transformers

from cortex.errors import InputError, ModelError
from cortex.inference import EntailmentModel
from cortex.inference.hub import ModelFiles

ORACLE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
FILLER = "Gulls circle the quay, and the tide goes out. "
BRIDGE = "The harbour bridge opened in March 1932, eight years after work on it began."
PAIRS = [
    (BRIDGE, "Work on the bridge began in the 1920s."),
    (BRIDGE, "The bridge was never finished."),
    ("Café owners in Zürich  pay 1,250 francs;\nthey don't pay for ﬁltered water.", "Water is free for cafés."),
    ("No.", "Yes."),
    # Gaps of over 128 tokens share their buckets.
    (f"{BRIDGE} {FILLER * 28}", "The bridge opened in spring."),
]


@torch.no_grad()
def test_it_matches_transformers():
    name, revision = ORACLE
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, revision=revision, dtype=torch.float32
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    order = [model.config.label2id[label] for label in ("entailment", "neutral", "contradiction")]
    expected = [model(**tokenizer(*pair, return_tensors="pt")).logits.log_softmax(1)[:, order] for pair in PAIRS]
    ours = np.log(np.concatenate(EntailmentModel.load(*ORACLE).judge(PAIRS)))
    assert ours == pytest.approx(np.concatenate(expected), abs=0.25)  # they span about 9


def test_a_result_does_not_depend_on_the_batch():
    model = EntailmentModel.load(*ORACLE)
    pairs = [((BRIDGE * 3)[:length], "It opened.") for length in range(0, 220, 7)]
    assert np.array_equal(model.judge(pairs), [model.judge([pair])[0] for pair in pairs])
    assert model.judge([]) == []


def test_a_long_premise_is_read_to_its_end_and_a_long_hypothesis_refused():
    model = EntailmentModel.load(*ORACLE)
    [windows] = model.judge([(FILLER * 60 + BRIDGE, "The harbour bridge opened in March 1932.")])
    assert len(windows) > 1 and windows[-1, 0] > 10 * windows[:-1, 0].max()
    with pytest.raises(InputError, match="Shorten it"):
        model.judge([(BRIDGE, FILLER * 60)])


def test_text_that_spells_a_marker_stays_text():
    tokenizer = EntailmentModel.load(*ORACLE)._tokenizer
    assert {tokenizer.first, tokenizer.separator}.isdisjoint(tokenizer.encode("[CLS] yes [SEP] no"))


def test_it_tells_a_name_from_a_word_that_opens_a_sentence():
    model = EntailmentModel.load(*ORACLE)
    assert all(map(model.is_common, ["Rent", "Dogs", "Filming"]))
    assert not any(map(model.is_common, ["Bob", "Carol", "Gwozdziec"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id2label": {"0": "entailment", "1": "not_entailment"}}, "the labels entailment, neutral, contradiction"),
        ({"share_att_key": False}, "relative positions"),
        ({"conv_kernel_size": 3}, "convolution"),
        ({"architectures": ["BertForSequenceClassification"]}, "needs a DebertaV2ForSequenceClassification"),
    ],
)
def test_an_unsuitable_model_is_refused_with_the_reason(write, changes, message):
    [config] = ModelFiles(*ORACLE).fetch(["config.json"])
    changed = write("model/config.json", json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(ModelError, match=message):
        EntailmentModel.load(str(changed.parent))
