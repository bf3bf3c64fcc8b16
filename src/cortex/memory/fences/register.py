"""The register fence: a hedge stays a hedge, a denial, condition or question what it is, and an opinion its holder's.

Each of these is a frame: a marker, and the stretch of text that it governs. A claim that takes its words from inside
a frame must take the frame along.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.text.markup import STRUCK_OUT
from cortex.memory.text.sentences import sentence_spans
from cortex.memory.text.words import content_words, stems
from cortex.verify import IMPLIED_NEGATION, find_span

Kind = Literal["denial", "hedge", "opinion", "condition", "question"]

_SAYS = r"""(?:think|thinks|thought|believe[sd]?|says?|said|claim(?:s|ed)?|argue[sd]?|insist(?:s|ed)?|reckon(?:s|ed)?
    |allege[sd]?|assert(?:s|ed)?|suspect(?:s|ed)?|assume[sd]?|guess(?:es|ed)?|predict(?:s|ed)?|suppose[sd]?)"""
# `idle` takes the turns of phrase that only look like markers. `denial` reaches to the end of its clause, and
# `denied` over all that it reports.
_MARKERS = re.compile(
    rf"""\b(?:
      (?P<idle> not\ (?:only|just)|no\ (?:doubt|wonder|problem|worries)|no\ (?:less|fewer|more|later)\ than|(?-i:No)\.
        |(?:can['’]?t|cannot|couldn['’]t)\ (?:wait|believe)|(?:even|as)\ if|whether\ or\ not|(?:that|having)\ said,
        |(?:a|the|my|his|her|their|your)\ (?:claim|thought|hope|guess|myth|doubt|suspect)s?\b(?!\ (?:that|is|was)|:)
        |(?:can|may)\ be\ said
        |guess\ what|hope\ (?:you|all|things)|thoughts?\ of|thinks?\ (?:of|about)|believe[sd]?\ in )
    | (?P<denial> not|no|never|none|nobody|nothing|neither|nor|cannot|without|hardly|\w+n['’]t
        |(?:fail|refus|declin|neglect)(?:e|s|es|ed|ing)?\ to|unable\ to )
    | (?P<denied> den(?:y|ies|ied|ying)|doubt(?:s|ed|ful)?|unlikely|falsely|wrongly|mistakenly|pretend(?:s|ed)?|myth
        |(?:false|untrue|wrong|lie|misconception)(?=\ that|\ to|:)
        |(?:disput|refut|disprov|reject)(?:e|s|es|ed)?(?=\ that|\ the\ \w+\ that) )
    | (?P<hedge> (?-i:may)|might|could(?=\ (?:be|have|well))|maybe|perhaps|probabl[ey]|possibly|possible(?=\ that)
        |likely|presumably|apparently|allegedly|reportedly|supposedly|purportedly|tentatively|hopefully
        |un(?:sure|certain|clear|confirmed)(?=\ (?:that|if|wh|how)|\W*:)
        |seem(?:s|ed)?|appear(?:s|ed)?\ (?:to|that)|rumou?r(?:s|ed)?
        |hop(?:e|es|ed|ing)|wish(?:es|ed)?|expect(?:s|ed)?(?=\ that|\ to|\ the)
        |(?:is|are|was|were)\ (?:\w+ly\ )?(?:said|thought|believed|supposed|alleged)
        |(?:i|we)\ (?:think|thought|believe|guess|suppose|suspect|assume|reckon|heard)|in\ (?:my|our)\ (?:opinion|view)
        |(?:plan(?:s|ned|ning)?|intend(?:s|ed)?|propos(?:es?|ed))\ (?:to|that)|imagine[sd]?|dream(?:s|ed|t)(?=\ that) )
    | (?P<opinion> {_SAYS}|according\ to|in\ [\w ]{{1,30}}(?:['’]s|his|her|their)\ (?:opinion|view)
        |(?:told|tells)\ (?!the\ (?:story|tale)|an?\ )\w+\b(?!\ to\b|(?:\ \w+){{0,2}}\ about\b)
        |(?:feels?|felt|fear(?:s|ed)?|(?:maintain|suggest|contend)(?:s|ed)?|writes|wrote|heard|speculate[sd]?
          |worrie[sd]|convinced|belief|opinion|theory|idea)(?=\ that|\ is\ that) )
    | (?P<condition> if|unless|except|provid(?:ed|ing)\ that|assuming|supposing|(?:as|so)\ long\ as|in\ case(?!\ of)
        |on\ condition|in\ the\ event|only\ (?:when|after|once(?=\ (?:the|it|we|you|s?he|they)\b))
        |(?-i:Should)(?![^.?]{{0,300}}\?)
        |subject\ to(?=\ (?:\w+\ ){{0,3}}(?:approval|confirmation|change)) )
    | (?P<question> whether|wonder(?:s|ed|ing)?(?=\ (?:if|wh|how)) )
    )(?!\w)""",
    re.VERBOSE | re.IGNORECASE,
)
_FULL_BREAK = re.compile(
    r";|,? (?:but|however|whereas)\b|, (?:yet|so|although|though)\b| [-–—] "
    r"|[.!?]\s+(?=(?:I|We|You|He|She|It|They|The|This|That)\b)"  # a sentence's end that was taken for an abbreviation
)
_CLAUSE_BREAK = re.compile(
    rf"{_FULL_BREAK.pattern}|,(?!\d)|[()]| (?:because|although|though|while|since|until|which|who|and (?=[A-Z]|the ))"
)
_REPORTS = re.compile(rf"\b(?:that|whether|true|sure|{_SAYS})\b", re.VERBOSE)
_GOES_ON = re.compile(r" because|[^,]{0,40}(?:,[^,]{1,40})?, that\b")  # "not because", "not so, sadly, that"
_TAG = re.compile(r"""(?:,["”'’]?|[(—–]| -)\s*(?:[\w'’]+\ ){0,5}$""")
_RETRACTS = re.compile(
    r"\W*(?:(?:that|this|which|it)(?:['’]s| is| was| turned out to be)|is|was) "
    r"(?:\w+ly )?(?:not (?:true|so|the case)|false|untrue|wrong|incorrect|a (?:lie|myth|mistake|joke))\b"
    r"|\W*just kidding",
    re.IGNORECASE,
)
_QUESTION_MARK = re.compile(r"""\?[!"”'’)*]*\Z""")
_QUOTED = re.compile(r"""[\w ]{0,30}?[,:]? ?["“][^"“”]{1,1000}["”]""")
_NEGATIVE_SUBJECT = frozenset("no none nobody nothing neither".split())
# Words that can carry a paraphrase's "not" with no frame of their own.
_NEGATIVE_SENSE = re.compile(IMPLIED_NEGATION)
# A claim may be more guarded than its evidence.
_KEPT_BY: dict[Kind, set[Kind]] = {"hedge": {"hedge", "opinion"}, "question": {"question", "condition"}}
# A question that asks what is not done, or what somebody holds, has that frame itself.
_ASKS_FOR: dict[Kind, re.Pattern[str]] = {
    "denial": re.compile(r"\b(?:avoid(?:s|ed)?|incapable|cease[sd]?|lack(?:s|ed)?|refrain(?:s|ed)?)\b"),
    "opinion": re.compile(r"\b(?:did|does|do) (?:\S+ ){1,5}(?:state|argue|maintain|suggest|contend|consider)\b"),
}


class Frame(NamedTuple):
    kind: Kind
    marker: range
    scope: range


_sentences = lru_cache(maxsize=256)(sentence_spans)


@lru_cache(maxsize=256)
def frames(text: str) -> tuple[Frame, ...]:
    found = [Frame("denial", range(*struck.span()), range(*struck.span())) for struck in STRUCK_OUT.finditer(text)]
    previous = 0
    for start, end in _sentences(text):
        found += _frames_of(text, start, end)
        for retraction in filter(None, (_RETRACTS.match(text, start, end), _ending(text, start, end))):
            first = previous if retraction.start() == start else start
            found.append(Frame("denial", range(*retraction.span()), range(first, retraction.start())))
        if mark := _QUESTION_MARK.search(text, max(end - 5, start), end):
            first, _ = _between(_FULL_BREAK, text, end, start, end)
            found.append(Frame("question", range(mark.start(), mark.start() + 1), range(first, end)))
        previous = start
    return tuple(found)


def _ending(text: str, start: int, end: int) -> re.Match[str] | None:
    """As in "The story that he left is false"."""
    found = _RETRACTS.search(text, max(end - 40, start + 1), end)
    return found if found and not content_words(text[found.end() : end]) else None


def _frames_of(text: str, start: int, end: int) -> Iterator[Frame]:
    for marker in _MARKERS.finditer(text, start, end):
        at, after = marker.span()
        first, last = _between(_FULL_BREAK, text, after, start, end)
        opening, closing = _between(_CLAUSE_BREAK, text, after, start, end)
        kind: Kind
        match marker.lastgroup:
            case "denial":
                kind, reports = "denial", _REPORTS.search(text, after, closing) or _GOES_ON.match(text, after, last)
                ends_clause = marker[0].lower() in _NEGATIVE_SUBJECT and not content_words(text[after:closing])
                scope = range(opening if ends_clause else at, last if reports else closing)
            case "condition":
                kind, scope = "condition", range(first, last)
            case "denied" | "hedge" | "opinion" | "question" as group:
                kind = "denial" if group == "denied" else group
                # "..., Bob says" and "... according to Bob" govern what came before.
                trails = marker[0] == "according to" or not content_words(text[after:last])[1:]
                looks_back = trails and (marker[0] == "according to" or _TAG.search(text, max(at - 80, first), at))
                quoted = _QUOTED.match(text, after) if kind == "opinion" else None
                scope = range(first if looks_back else at, max(last, quoted.end() if quoted else last))
            case _:
                continue
        yield Frame(kind, range(at, after), scope)


def _between(breaks: re.Pattern[str], text: str, place: int, start: int, end: int) -> tuple[int, int]:
    """The stretch around a place that no break crosses."""
    start, end = max(start, place - LOCK.register.reach), min(end, place + LOCK.register.reach)
    following = breaks.search(text, place, end)
    before = [found.end() for found in breaks.finditer(text, start, place)]
    return max(before, default=start), following.start() if following else end


def _near(text: str, start: int, end: int) -> tuple[int, str]:
    """All that can bear on these characters, and where it begins."""
    low = max(start - 2 * LOCK.register.reach, 0)
    return low, text[low : end + 2 * LOCK.register.reach]


def _cut_frames(text: str, start: int, end: int, asked: str = "") -> Iterator[Frame]:
    supplied = {frame.kind for frame in frames(asked.rstrip("? "))}
    supplied |= {kind for kind, asking in _ASKS_FOR.items() if asking.search(asked)}
    low, near = _near(text, start, end)
    for kind, marker, scope in frames(near):
        marker, scope = (range(each.start + low, each.stop + low) for each in (marker, scope))
        is_cut = scope.start < end and start < scope.stop and not (start <= marker.start and marker.stop <= end)
        if is_cut and not supplied & _KEPT_BY.get(kind, {kind}):
            yield Frame(kind, marker, scope)


def cut_frame(text: str, start: int, end: int, asked: str = "") -> Frame | None:
    """A frame that governs these characters, and whose marker they leave out. A question may supply the frame."""
    return next(_cut_frames(text, start, end, asked), None)


def in_full(text: str, start: int, end: int) -> tuple[int, int]:
    """The whole sentences around these characters, with any others that frame them."""
    for frame in list(_cut_frames(text, start, end)):
        start, end = min(start, frame.marker.start), max(end, frame.marker.stop)
    low, near = _near(text, start, end)
    around = [(a + low, b + low) for a, b in _sentences(near) if a + low < end and b + low > start]
    # A sentence that runs to the edge of what was looked at may have been cut there.
    first, last = (around[0][0], around[-1][1]) if around else (start, end)
    return min(start, first if first > low or not low else start), max(
        end, last if last < low + len(near) or last == len(text) else end
    )


def with_its_register(question: str, answer: str, sentence: str) -> str:
    """The answer, or the whole sentence if the answer alone would turn a hedge, a denial or an opinion into a fact."""
    found = find_span(answer, sentence)
    return sentence if found and cut_frame(sentence, *found, question) else answer


def with_its_frames(question: str, answer: str, sentence: str) -> str | None:
    """ "In March (“Bob thinks”)". None if it has no frame, or one that takes the whole sentence to tell."""
    if not (found := find_span(answer, sentence)):
        return None
    briefs = [_in_brief(frame, sentence, found[0]) for frame in _cut_frames(sentence, *found, question)]
    if not briefs or len(words := list(filter(None, briefs))) < len(briefs):
        return None
    widest = [each for each in dict.fromkeys(words) if not any(each != other and each in other for other in words)]
    return " ".join(f"{answer} ({', '.join(f'“{each}”' for each in widest)})".split())


def _in_brief(frame: Frame, sentence: str, answer_start: int) -> str | None:
    """A hedge's own words, an opinion's holder, or a condition's clause."""
    opening, closing = _between(_CLAUSE_BREAK, sentence, frame.marker.stop, 0, len(sentence))
    marker = sentence[frame.marker.start : frame.marker.stop]
    match frame.kind:
        case "hedge":
            return marker
        case "opinion" if opening < frame.marker.start < answer_start and marker.lower() != "according to":
            words = sentence[opening : frame.marker.stop].strip()
        case "condition" if not frame.marker.start <= answer_start < closing:
            words = sentence[frame.marker.start : closing].strip(" .")
        case _:
            return None
    return words if len(words.split()) <= LOCK.register.brief_words else None


def dropped_frame(claim: str, evidence: str) -> Frame | None:
    """A frame of the evidence from which a paraphrase takes its words, while it has no such frame itself."""
    own, wanted = {frame.kind for frame in frames(claim)}, stems(claim)
    if _NEGATIVE_SENSE.search(claim):
        own.add("denial")
    dropped = [frame for frame in frames(evidence) if not own & _KEPT_BY.get(frame.kind, {frame.kind})]
    shared = [word for word in content_words(evidence) if word.stem in wanted]
    framed = {word: next((frame for frame in dropped if word.start in frame.scope), None) for word in shared}
    outside = {word.stem for word, frame in framed.items() if not frame}
    inside = {word.stem: frame for word, frame in framed.items() if word.stem not in outside}
    is_governed = len(inside) >= LOCK.register.governed * (len(inside) + len(outside))
    return next(iter(inside.values()), None) if is_governed else None


def adds_denial(claim: str, evidence: str) -> bool:
    denies = (any(frame.kind == "denial" for frame in frames(text)) for text in (claim, evidence))
    return next(denies) and not next(denies) and not _NEGATIVE_SENSE.search(evidence)


def complaint(frame: Frame, text: str) -> str:
    what = {
        "denial": "denies this",
        "hedge": "hedges this",
        "opinion": "gives this as somebody's view",
        "condition": "puts a condition on this",
        "question": "only asks this",
    }[frame.kind]
    return f'The text {what} ("{text[frame.marker.start : frame.marker.stop][:60]}"), and the claim must too.'
