"""Reads the Tower's pointers back into words. Whatever this view of the tape does not serve is left out."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from cortex import progress, verify
from cortex.memory.fences import ClosedClaim
from cortex.memory.fences.derived import evidence_of
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.store import Chart, Cite, Gist, area_of, cite, cited, most_central, passages_at
from cortex.memory.map.views import Area, GistLine, Level, Place
from cortex.memory.results import Quote
from cortex.memory.search import WHOLE, Address, Corpus, is_community, lasting_key, region_of
from cortex.memory.tape import SideTape
from cortex.memory.text.whitespace import collapse_whitespace

GistWriter = Callable[[Corpus, list[Passage]], list[ClosedClaim]]

_LABEL_KEYWORDS = 3
_LABEL_CHARACTERS = 90
_TITLE_MARKUP = re.compile(r":[a-z:]+:(?=`)|[`*\\]|(?<=`)[~!]")


class Tower:
    """A chart's areas, as one view of the tape can show them."""

    def __init__(self, corpus: Corpus, chart: Chart) -> None:
        self.corpus, self.chart = corpus, chart

    @cached_property
    def _inside(self) -> dict[int, dict[int, int]]:
        """The sizes of each area's parts."""
        inside: dict[int, dict[int, int]] = {WHOLE: {}}
        for community, size in self.chart.sizes.items():
            region = region_of(community)
            inside.setdefault(region, {})[community] = size
            inside[WHOLE][region] = inside[WHOLE].get(region, 0) + size
        return inside

    def size(self, area: int) -> int:
        return self.chart.sizes.get(area) or sum(self._inside.get(area, {}).values())

    def parts(self, area: int) -> list[int]:
        """Largest first. A region of one community is shown as that community."""
        sizes = self._inside.get(area, {})
        return [self.simplest(part) for part in sorted(sizes, key=lambda part: -sizes[part])]

    def simplest(self, area: int) -> int:
        inside = self._inside.get(area, {})
        return next(iter(inside)) if area != WHOLE and len(inside) == 1 else area

    def place(self, area: int) -> Place:
        label = "Everything" if area == WHOLE else self._label(self.chart.gists[area])
        return Place(str(Address(self.chart.version, area)), label)

    def place_of(self, passage: Passage) -> Place | None:
        area = area_of(self.chart, passage)
        return self.place(area) if area and area in self.chart.gists else None

    def area(self, area: int, depth: int = 1, limit: int | None = None) -> Area:
        parts = [self.area(part, depth - 1, limit) for part in self.parts(area)[:limit]] if depth > 1 else []
        if parts:
            self.corpus.forget()  # thousands of communities cite a gigabyte of records
        address, community = Address(self.chart.version, area), next(iter(self.parts(area)), area)
        return self.described(address, self.chart.gists[area], parts, self.size(area), community)

    def described(self, address: Address, gist: Gist, parts: list[Area], size: int, community: int = WHOLE) -> Area:
        """It opens with a model's lines about `community`, if there are any."""
        model, written = self.written(community) or (None, [])
        lines = [(claim, model) for claim in written] + [(claim, None) for claim in self.lines(gist)]
        tape = self.corpus.view.tape
        return Area(
            address=str(address),
            level=level_of(address.area),
            label=self._label(gist),
            keywords=self._keywords(gist),
            passages=size,
            sources=[each.source for record in gist.sources for each in self.corpus.passages(record)[:1]],
            gist=[
                GistLine(claim.text, claim.closure, [Quote.of(span, tape) for span in claim.quotes], by)
                for claim, by in lines
            ],
            areas=parts,
        )

    def lines(self, gist: Gist) -> list[ClosedClaim]:
        return [as_claim(span) for span in self._spans(gist.lines)]

    def written(self, community: int) -> tuple[str, list[ClosedClaim]] | None:
        """The newest lines that a model wrote about a community, if all that they quote is still served and in it."""
        if community not in self._filed:
            return None
        model, lines = self._filed[community]
        claims = [
            ClosedClaim(line["text"], line["closure"], self._spans(line["quotes"]), line["basis"]) for line in lines
        ]
        whole = all(len(claim.quotes) == len(line["quotes"]) for claim, line in zip(claims, lines, strict=True))
        return (model, claims) if whole and all(self._holds(claim, community) for claim in claims) else None

    def write_with(self, writer: GistWriter, model: str) -> int:
        """Have a model write the gists that it has not written yet. Each is kept as soon as it is done."""
        side, kept = SideTape(self.corpus.view.tape), 0
        wanted = [area for area in self.chart.sizes if (self.written(area) or [None])[0] != model]
        with progress.task(f"Writing gists with {model}", len(wanted)) as advance:
            for community in sorted(wanted, key=lambda area: -self.size(area)):
                central = most_central(self.chart, self.chart.members(community), LOCK.tower.central)
                if passages := passages_at(self.corpus, self.chart, central):
                    claims = [claim for claim in writer(self.corpus, passages) if self._holds(claim, community)]
                    filed_under = claims[0].quotes[0].passage if claims else passages[0]
                    side.write_gist(lasting_key(filed_under), model, list(map(_stored, claims)))
                    kept += len(claims)
                self.corpus.forget()
                advance(1)
        return kept

    @cached_property
    def _filed(self) -> dict[int, tuple[str, Any]]:
        gists = SideTape(self.corpus.view.tape).gists() if self.chart.version else []
        rows = self.chart.sheet.rows_of([key for key, _, _ in gists]).tolist()
        return {
            int(self.chart.areas[row]): (model, lines)
            for row, (_, model, lines) in zip(rows, gists, strict=True)
            if row >= 0 and self.chart.live[row]
        }

    def _holds(self, claim: ClosedClaim, community: int) -> bool:
        """The verifier's own check, on spans that are read from the tape again."""
        spans = self._spans(map(cite, claim.quotes))
        if not spans or len(spans) < len(claim.quotes) or area_of(self.chart, spans[0].passage) != community:
            return False
        try:
            basis = dict(claim.basis) if claim.basis else None
            verify.check_claim(claim.closure, verify.Statement(claim.text, list(map(evidence_of, spans)), basis))
        except verify.Invalid:
            return False
        return True

    def _label(self, gist: Gist) -> str:
        titled = self.corpus.passages(gist.title)[:1] if gist.title is not None else []
        title = (
            collapse_whitespace(_TITLE_MARKUP.sub("", titled[0].label.title or "")).replace(" --- ", ": ")
            if titled
            else ""
        )
        label = title or ", ".join(self._keywords(gist)[:_LABEL_KEYWORDS])
        label = label or next((each.source for record in gist.sources for each in self.corpus.passages(record)), "")
        return label if len(label) <= _LABEL_CHARACTERS else label[: _LABEL_CHARACTERS - 1] + "…"

    def _keywords(self, gist: Gist) -> list[str]:
        return [span.text for span in self._spans(gist.keywords)]

    def _spans(self, cites: Iterable[Cite]) -> list[Span]:
        return [span for each in cites if (span := cited(self.corpus, *each))]


def level_of(area: int) -> Level:
    return "T2" if is_community(area) else "T4" if area == WHOLE else "T3"


def as_claim(span: Span) -> ClosedClaim:
    return ClosedClaim(collapse_whitespace(span.text), "verbatim", [span])


def _stored(claim: ClosedClaim) -> dict[str, Any]:
    basis = dict(claim.basis) if claim.basis else None
    return {"text": claim.text, "closure": claim.closure, "quotes": list(map(cite, claim.quotes)), "basis": basis}
