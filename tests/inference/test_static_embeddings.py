import numpy as np

from cortex.inference import StaticEmbeddings
from cortex.inference.static_embeddings import whitened
from cortex.memory.lock import LOCK


def test_words_are_near_in_meaning_and_those_of_other_scripts_only_to_themselves():
    table = StaticEmbeddings(LOCK.embedding.model["name"], LOCK.embedding.model["revision"])
    rows, ends = table.rows_of(["doctor", "Physician", "harbour", "the", "сторона", "Сторона", "страна", "ﾞ", "aᚠ"])
    sums = np.add.reduceat(table.rows[rows], [0, *ends[:-1]])
    lengths = np.linalg.norm(sums, axis=1)
    cosines = sums @ sums.T / np.outer(lengths, lengths)
    assert cosines[0, 1] > 0.4 > 0.2 > cosines[0, 2] and lengths[3] < lengths[0] / 10
    assert cosines[4, 5] > 0.99 and cosines[4, 6] < 0.2 and cosines[7, 8] < 0.2


def test_rounding_on_another_processor_gives_nearly_the_same_vectors():
    chance = np.random.default_rng(0)
    states = chance.normal(size=(3000, 384)) * np.linspace(2, 1, 384) @ np.linalg.qr(chance.normal(size=(384, 384)))[0]
    ours, theirs = (whitened(each, slice(None)) for each in (states, states + chance.normal(0, 0.03, states.shape)))
    assert np.median((ours * theirs).sum(axis=1)) > 0.95
