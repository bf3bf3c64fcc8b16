import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.text.sentences import sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Ito paid $1,500.50 on Jan. 3.", " We did\nnot pay."],
        ["# Rent", "\nIt is due monthly.", "\n\nA new paragraph"],
        ["他没有付钱。", "我付了。"],
        ["Rent: 900", "\nDeposit: 1,800"],
        ["| Plan | Price |", "\n| Basic | 9 |"],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == [each.strip() for each in sentences]


@given(st.text(st.sampled_from('ab A.!?"(\n\r#|-é界。😀:')))
def test_no_word_is_lost_or_repeated(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())
