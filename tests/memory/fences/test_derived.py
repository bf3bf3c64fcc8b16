import copy
import json
import random
from datetime import date, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from dateutil import relativedelta as calendar
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex import Memory, verify
from cortex.errors import InputError, StorageError
from cortex.memory.fences import ClosedClaim, ClosedConnection, certify, derived
from cortex.memory.ingest import Span, passages_of
from cortex.memory.tape import View
from cortex.verify import Evidence

MONDAY = "2023-05-08T13:56:00"
NOTES = [
    ("I met Ada Byron yesterday.", MONDAY),
    ("We saw Ada Byron the day before yesterday.", "2023-06-01"),
    ("The rent is $900 and the deposit is $1,800.", "2023-06-02"),
    ("The launch slipped because the parts were late.", "2023-06-03"),
]
JUDGE = {"model": "a-judge", "revision": "abc", "score": 0.97}


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("yesterday", "7 May 2023"),
        ("Last night", "7 May 2023"),
        ("the day before yesterday", "6 May 2023"),
        ("last Friday", "5 May 2023"),
        ("last Monday", "1 May 2023"),
        ("next Tues", "9 May 2023"),
        ("three days ago", "5 May 2023"),
        ("two weeks ago", "around 24 April 2023"),
        ("a few days ago", "a few days before 8 May 2023"),
        ("last week", "the week before 8 May 2023"),
        ("this past weekend", "the weekend before 8 May 2023"),
        ("next month", "June 2023"),
        ("last month", "April 2023"),
        ("6 months ago", "November 2022"),
        ("last June", "June 2022"),
        ("last year", "2022"),
        ("on 3 March", "3 March 2023"),
        ("on December 24th", "24 December 2022"),
        ("on 3 March last year", "3 March 2022"),
        ("on Sept. 4, 1998", "4 September 1998"),
        ("in 1998", "1998"),
        ("at 2021-02-03T10:00:00Z", "3 February 2021"),
    ],
)
def test_dates_resolve_against_the_records_time(words, meant):
    assert [each.period.text for each in verify.dates_in(Evidence(f"It was {words}.", MONDAY))] == [meant]


@pytest.mark.parametrize(
    "words",
    [
        *("on Friday", "more than a week ago", "two or three days ago", "twenty two days ago", "1.5 years ago"),
        *("the last week of term", "his last year", "a week from tomorrow", "two days before 3 May 2020"),
        *("31 June 2020", "3/4/23", "all that 3 may do", "in 1200 BC"),
    ],
)
def test_words_that_fix_no_date_are_not_read_as_one(words):
    assert verify.dates_in(Evidence(f"It was {words}.", MONDAY)) == []


@pytest.mark.parametrize(
    ("sentence", "meant"),
    [
        ("On Friday I had a breakthrough.", ["5 May 2023"]),
        ("I'll send it this Friday.", ["12 May 2023"]),
        ("My show is this Friday.", ["12 May 2023"]),
        ("We agreed to meet on Friday.", []),
        ("I booked a table on Friday and will go.", []),
        ("Caesar died on Friday.", []),
        ("I left on Friday, 3 May 1996.", ["3 May 1996"]),
    ],
)
def test_a_bare_weekday_is_read_only_where_the_tense_is_plain(sentence, meant):
    assert [each.period.text for each in verify.dates_in(Evidence(sentence, MONDAY))] == meant


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.integers(1, 99))
def test_relative_dates_match_the_reference_library(today, n):
    def first_day(words):
        return verify.dates_in(Evidence(words, today.isoformat()))[0].period.first

    assert first_day(f"{n} days ago") == today - timedelta(n)
    assert first_day(f"{n} months ago") == today + calendar.relativedelta(months=-n, day=1)
    assert first_day("last Friday") == today + calendar.relativedelta(days=-1, weekday=calendar.FR(-1))
    assert first_day("next Sunday") == today + calendar.relativedelta(days=1, weekday=calendar.SU(1))


@pytest.mark.parametrize(
    ("claim", "evidence", "rule", "found"),
    [
        ("7 May 2023", [NOTES[0]], None, "date"),
        ("May 7, 2023", [NOTES[0]], None, "date"),
        ("8 May 2023", [NOTES[0]], "written", None),
        ("7 May 2023", [NOTES[0][0]], None, None),
        ("7 May 2023", [(NOTES[0][0], "2023-05")], None, None),
        ("7 May 2023, sadly", [NOTES[0]], None, None),
        ("2 June 2023", [NOTES[2]], None, None),
        ("2 June 2023", [NOTES[2]], "written", "written"),
        ("$900 (as said on 2 June 2023)", [NOTES[2]], "said", "said"),
        ("23 days", NOTES[:2], None, "days"),
        ("7 May 2023 is before 30 May 2023", NOTES[:2], None, "order"),
        ("7 May 2023 is after 30 May 2023", NOTES[:2], None, None),
        ("2 quoted passages", NOTES[:2], None, "count"),
        ("2 quoted passages", [NOTES[0], NOTES[0]], None, None),
        ("2", NOTES[:2], "count", None),
        ("$2,700", [NOTES[2]], None, "sum"),
        ("2700", [NOTES[2]], None, "sum"),
        ("€2,700", [NOTES[2]], None, None),
        ("2,700 km", [NOTES[2]], None, None),
        ("$1,800", ["The rent is $900."], "sum", None),
        ("$900 is less than $1,800", [NOTES[2]], None, "compare"),
        ("$900 is more than $1,800", [NOTES[2]], None, None),
        ("0.3", ["Add 0.1 to 0.2."], None, "sum"),
        ("8 km", ["We ran 5 km, then three km."], None, "sum"),
        ("8", ["We ran 5 km, then 3 miles."], None, None),
        ("8 apples", ["He has 5 apples and 3 pears."], None, None),
        ("8", ["It cost 5 million, and 3 more."], None, None),
        ("-$5", ["Owed: -$8. Paid: $3."], None, "sum"),
        ("$10,800", ["It is $900 for each of 12 months."], None, None),
        ("$10,800", ["It is $900 for each of 12 months."], "product", "product"),
        ("$180", ["Take 20% off $900."], "product", "product"),
        ("$300", ["Split $900 among 3 people."], "quotient", "quotient"),
        ("3.33", ["Split 10 among 3."], "quotient", None),
        ("8", ["On 3 March we sold 5."], None, None),
    ],
)
def test_a_derivation_is_found_only_for_what_a_rule_gives(claim, evidence, rule, found):
    assert (derived.derivation(claim, evidence, rule) or {}).get("rule") == found


def test_an_unknown_rule_is_named():
    with pytest.raises(InputError, match="no rule called guess"):
        derived.derivation("3", ["1 and 2"], "guess")


def test_a_wrong_number_rarely_closes_by_chance():
    draw = random.Random(0)
    texts = [" and ".join(str(draw.randint(2, 500)) for _ in range(draw.randint(2, 8))) for _ in range(400)]
    assert sum(derived.derivation(str(draw.randint(2, 500)), [text]) is not None for text in texts) <= 4


@pytest.mark.parametrize(
    ("claim", "objection"),
    [
        ("Zoe paid Bob 1500 euros for 2 bikes in 2023.", None),
        ("Bob was paid 1,600 euros.", "number"),
        ("Bob sold three bikes.", "number"),
        ("Bob was paid by Carol.", "name"),
        ("Bob wasn't paid.", "negation"),
    ],
)
def test_a_paraphrase_may_add_no_number_name_or_negation(claim, objection):
    found = verify.oracle_objection(claim, [Evidence("I paid Bob 1,500 euros for two bikes.", MONDAY, "Zoë")])
    assert objection in found if objection else found is None


class Issuer:
    def __init__(self, memory):
        self.view, self.status = View(memory._tape), memory.status()
        tape = memory._tape
        places = [(place, v) for v in sorted(tape.served(tape.size()).values()) for place in tape.placements(v)]
        self.passages = [passages_of(tape.record(place.record), place, tape.version(v))[0] for place, v in places]

    def span(self, note, words=None):
        passage = self.passages[note]
        start = passage.text.index(words or NOTES[note][0])
        return Span(passage, start, start + len(words or NOTES[note][0]))

    def certify(self, claims, **more):
        return certify(self.view, "What happened?", claims, None, {"unseen": []}, **more)

    def verify_signed(self, forged):
        """With the true key, so that only the checks on content can refuse it."""
        key = Ed25519PrivateKey.from_private_bytes(self.view.tape.signing_key())
        signed = forged | {"signature": key.sign(verify.signed_bytes(forged)).hex()}
        verify.verify(signed, self.status.root, self.status.key)


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("memory")) as memory:
        for text, time in NOTES:
            memory.remember(text, time=time)
        yield Issuer(memory)


@pytest.fixture(scope="module")
def certificate(issuer):
    met, saw, rent, launch = map(issuer.span, range(4))
    claims = [
        derived.derive("date", [met]),
        derived.derive("date", [saw]),
        derived.derive("sum", [rent]),
        derived.derive("days", [met, saw]),
        derived.derive("count", [met, saw, issuer.span(0, "Ada Byron")]),
        ClosedClaim("The launch slipped", "verbatim", [launch]),
        ClosedClaim("the parts were late", "verbatim", [launch]),
        ClosedClaim("Renting costs $900.", "oracle", [rent], JUDGE),
    ]
    connections = [
        derived.in_time(claims, 0, 1),
        derived.both_mention(claims, 0, 1),
        derived.because(claims, 5, 6, launch),
    ]
    return issuer.certify(claims, connections=connections, plan={"steps": ("fold",)}, estimate={"low": 1e-7, "n": 2.0})


def test_every_kind_of_claim_verifies_and_is_told_apart(issuer, certificate, tmp_path):
    assert [each["text"] for each in [*certificate["claims"][:5], *certificate["connections"]]] == [
        *("7 May 2023", "30 May 2023", "$2,700", "23 days", "2 quoted passages"),
        *("7 May 2023 is before 30 May 2023", "Both mention “Ada Byron”.", NOTES[3][0][:-1]),
    ]
    (tmp_path / "c.json").write_text(json.dumps(certificate, indent=1))
    result = verify.verdict(tmp_path / "c.json", issuer.status.root, issuer.status.key)
    assert result["attested"]["estimate"] == {"low": 1e-7, "n": 2}
    assert "Renting" not in json.dumps(result["proved"])
    proved, judged = verify.describe(result).split("Not proven")
    assert "$900 + $1,800 = $2,700" in proved and "not of all that the memory holds" in proved
    assert "model's judgement" in judged and "a-judge" in judged


def test_a_certificate_has_the_oldest_format_that_can_hold_it(issuer, certificate):
    assert issuer.certify([ClosedClaim("$900", "verbatim", [issuer.span(2)])])["format"] == verify.FORMAT_1
    assert certificate["format"] == verify.FORMAT
    with pytest.raises(verify.Invalid, match="format 1"):
        issuer.verify_signed(certificate | {"format": verify.FORMAT_1})


@settings(max_examples=40)
@given(st.data())
def test_no_other_text_verifies_even_under_the_true_key(issuer, certificate, data):
    forged = copy.deepcopy(certificate)
    target = data.draw(st.sampled_from(forged["claims"][:5] + forged["connections"]))
    words = target["text"].split()
    place = data.draw(st.integers(0, len(words)))
    word = data.draw(st.sampled_from(["not", "after", "June", "€2,700", "all", "Bob"]) | st.integers(31, 999).map(str))
    words[place : place + data.draw(st.integers(0, 1))] = [word]
    target["text"] = " ".join(words)
    with pytest.raises(verify.Invalid):
        issuer.verify_signed(forged)


JUNK = st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from(["", "yesterday", "$900", "$1,800", "900"])


@settings(max_examples=40)
@given(
    st.sampled_from([*verify.RULES, "guess"]),
    st.lists(st.lists(JUNK, min_size=2, max_size=2), max_size=3) | JUNK,
    st.sampled_from(["31 May 2023", "1 June 2023", "$3,600", "$1,800", "4 quoted passages", "3", "22 days"]),
)
def test_no_rule_or_terms_give_a_false_result(issuer, certificate, rule, terms, text):
    quotes = [claim["quotes"][0] for claim in certificate["claims"][:3]]
    claim = {"text": text, "closure": "derived", "basis": {"rule": rule, "terms": terms}, "quotes": quotes}
    with pytest.raises(verify.Invalid):
        issuer.verify_signed(certificate | {"claims": [claim], "connections": []})


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (0, {"kind": "after"}),
        (0, {"first": 1, "second": 0}),
        (0, {"first": -8}),
        (0, {"second": 0}),
        (0, {"kind": "because"}),
        (0, {"closure": "verbatim"}),
        (1, {"second": 2}),
        (1, {"kind": "married"}),
        (1, {"basis": {"name": "Ada Byro"}, "text": "Both mention “Ada Byro”."}),
        (2, {"first": 6, "second": 5}),
        (2, {"second": 0}),
        (2, {"quotes": []}),
        (2, {"closure": "oracle", "basis": JUDGE}),
    ],
)
def test_no_forged_connection_verifies_even_under_the_true_key(issuer, certificate, place, change):
    issuer.verify_signed(certificate)
    with pytest.raises(verify.Invalid):
        issuer.verify_signed(certificate | {"connections": [certificate["connections"][place] | change]})


def test_a_quote_cannot_be_cut_to_change_its_date_or_counted_twice(issuer):
    cut, whole = issuer.span(1, "yesterday"), issuer.span(1)
    assert derived.derive("date", [cut]) is None
    for claim in (
        ClosedClaim("31 May 2023", "derived", [cut], {"rule": "date", "terms": [[0, "yesterday"]]}),
        ClosedClaim("2 quoted passages", "derived", [cut, whole], {"rule": "count", "terms": []}),
        ClosedClaim("We saw Bob.", "oracle", [whole], JUDGE),
        ClosedClaim("We saw Ada.", "oracle", [whole], {"score": 1}),
    ):
        with pytest.raises(StorageError):
            issuer.certify([claim])


def test_a_paraphrased_cause_needs_a_quote_that_gives_one(issuer):
    launch, rent = issuer.span(3), issuer.span(2)
    claims = [ClosedClaim(text, "oracle", [launch], JUDGE) for text in ("It was delayed.", "parts came late")]
    tie = ClosedConnection("because", 0, 1, verify.because(claims[0].text, claims[1].text), "oracle", [launch], JUDGE)
    verify.verify(issuer.certify(claims, connections=[tie]))
    with pytest.raises(StorageError, match="states the cause"):
        issuer.certify(claims, connections=[tie._replace(quotes=[rent])])
