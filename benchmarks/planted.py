"""Pairs of statements about one odd thing, in different words, to hide in unrelated documents. A model wrote them."""

import random
from pathlib import Path
from typing import Any

from cortex.memory.text.analyzer import terms

PAIRS = [
    (
        "The lighthouse keeper at Skerrow logged a green glow on the sea before every herring run.",
        "Fishermen off Skerrow say that herring arrive only after the water has shone green at night.",
    ),
    (
        "Ottoline Brask cured the orchard's blight by spraying the pear trees with diluted whey.",
        "A wash of sour milk, first tried by Ottoline Brask, is still used against disease in pear orchards.",
    ),
    (
        "The bakery's sourdough starter died when the cellar flooded, and its rye loaves never tasted the same.",
        "Customers complained that the rye bread had lost its tang after flood water ruined the baker's sourdough.",
    ),
    (
        "A cracked bell in the tower of Vellmar was recast from captured bronze cannon.",
        "The bronze guns taken at the siege were melted down and now ring the hours at Vellmar.",
    ),
    (
        "Beekeepers in the valley lost half their hives in the year that the lavender fields were ploughed up.",
        "Honey production collapsed once farmers stopped growing lavender, which had fed the valley's bees.",
    ),
    (
        "The violinist Teodor Halvik played for years on a forged Guarneri without knowing it.",
        "An auction house found that the violin sold by Halvik's heirs was a fake and no Guarneri at all.",
    ),
    (
        "Surgeons at the clinic noticed that patients who kept parrots developed a stubborn lung infection.",
        "A chronic pneumonia among owners of parrots and other cage birds puzzled the hospital's doctors.",
    ),
    (
        "The Quillon dam was built with concrete mixed from volcanic ash and has never needed repair.",
        "Engineers credit ash from a volcano for the remarkable durability of the concrete at Quillon.",
    ),
    (
        "Smugglers hid sapphires inside wheels of goat cheese to get them over the mountain pass.",
        "Customs officers at the alpine border cut open a cheese and found a pouch of smuggled gemstones.",
    ),
    (
        "The chess champion Irena Dovlat trained by swimming in an icy lake each dawn.",
        "Dovlat said that cold morning swims, more than study, had won her the chess title.",
    ),
    (
        "A fungus in the library's basement ate the glue of the bindings and left the parchment untouched.",
        "Conservators rebinding the old books blamed mould that feeds on glue but not on parchment pages.",
    ),
    (
        "The tram drivers of Orsk went on strike over unheated cabins in the winter of the great frost.",
        "Freezing cabs led to a walkout that stopped every tram in Orsk for three weeks.",
    ),
    (
        "Pigeons carried the vineyard's harvest prices to the wine merchants a day ahead of the post.",
        "Some wine traders grew rich because homing pigeons told them early how the grape harvest had gone.",
    ),
    (
        "The potter Anselm Krey got his blue glaze from crushed cobalt slag dumped by a silver mine.",
        "Waste from the silver workings gave Krey's pottery its famous cobalt colour.",
    ),
    (
        "A circus elephant pulled the stranded locomotive out of a snowdrift.",
        "The train, stuck in deep snow, was hauled free by an elephant from a travelling circus.",
    ),
    (
        "Astronomers at Tarnhill mistook the signal of a microwave oven for a pulsar.",
        "The mysterious radio bursts at the Tarnhill observatory stopped when the kitchen's microwave was replaced.",
    ),
    (
        "The monks raised snails in the cloister garden to eat during Lent, when meat was forbidden.",
        "Since snails did not count as meat, the abbey farmed them for the weeks of the Lenten fast.",
    ),
    (
        "Marisol Ybarra patented an umbrella whose ribs were made of bamboo and silk thread.",
        "The bamboo parasol sold so well that Ybarra spent a decade defending her patent in court.",
    ),
    (
        "Otters returned to the river within two years of the tannery's closure.",
        "After the leather works shut and stopped polluting the water, the first otter was seen on the river.",
    ),
    (
        "The goalkeeper Piet Zandvoort wore his grandmother's oven mitts in the cup final.",
        "Having lost his gloves, Zandvoort kept goal in a pair of kitchen mitts and saved two penalties.",
    ),
]


def paraphrases() -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """One side of each pair as a row, and the other as a question for it, less every word that the row has."""
    rows = [{"id": f"planted {number}", "text": text} for number, (text, _) in enumerate(PAIRS)]
    questions = []
    for row, (text, other) in zip(rows, PAIRS, strict=True):
        words = [word for word in other.split() if set(terms(word)).isdisjoint(terms(text))]
        questions.append({"question": " ".join(words), "evidence": [row["id"]], "answerable": True})
    return rows, questions


def plant(documents: dict[str, list[str]], pairs: list[tuple[str, str]], alone: bool, folder: Path) -> None:
    """Write the documents, with each pair in two of them: after a paragraph of prose, `alone` or as its end."""
    chance = random.Random(len(pairs[0][0]))
    documents = {name: [*paragraphs] for name, paragraphs in documents.items()}
    for pair in pairs:
        for sentence, name in zip(pair, chance.sample(sorted(documents), 2), strict=True):
            paragraphs = documents[name]
            place = chance.choice([n for n, each in enumerate(paragraphs) if each.endswith(".")] or [0])
            paragraphs[place] += ("\n\n" if alone else " ") + sentence
    folder.mkdir(parents=True)
    for number, paragraphs in enumerate(documents.values()):
        (folder / f"{number}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
