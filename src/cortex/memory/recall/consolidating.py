"""One consolidation: the map is brought up to date, and then a model may write its gists."""

from cortex.memory.index import WHOLE, Corpus
from cortex.memory.index.map import update
from cortex.memory.recall.gists import GistWriter, Tower
from cortex.memory.recall.views import Consolidated


def consolidate(corpus: Corpus, writer: tuple[GistWriter, str] | None) -> Consolidated:
    """`writer` comes with its model's name. The caller holds the consolidation lock."""
    chart, added, repartitioned = update(corpus)
    if chart is None:
        return Consolidated(None, False, added, 0, 0, 0)
    tower = Tower(corpus, chart)
    return Consolidated(
        version=chart.version,
        repartitioned=repartitioned,
        added=added,
        passages=tower.size(WHOLE),
        communities=len(chart.sizes),
        regions=len(tower.parts(WHOLE)),
        model_lines=tower.write_with(*writer) if writer else 0,
    )
