"""The end of a consolidation: a model may write the map's gists, and the user is told what was done."""

from cortex.memory.map.gists import GistWriter, Tower
from cortex.memory.map.store import Update
from cortex.memory.map.views import Consolidated
from cortex.memory.search import WHOLE, Corpus


def conclude(corpus: Corpus, update: Update, writer: tuple[GistWriter, str] | None) -> Consolidated:
    """`writer` comes with its model's name. It may take hours, so no lock is held."""
    chart, added, repartitioned = update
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
