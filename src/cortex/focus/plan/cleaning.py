"""Makes untrusted text fit to show, and removes from it what must not leave the machine."""

import re
import unicodedata
from urllib.parse import parse_qsl

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_JOINERS = "\u200c\u200d"  # invisible, but Persian and emoji are spelt with them
_HIDDEN = "[hidden]"
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key|credentials?|auth\w{0,9}|cookie|session\w{0,3}|pin)"
)
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|(?:(?:bearer|basic|token) )?\S+)"""
# What a pattern's first group matches is kept. Hiding too much costs a model a little context, so these are greedy.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-{3,5} ?BEGIN .*",
        r"(\b(?:cookie|authorization): ).*",
        r"(://)\S+(?=@)",  # a user and password in an address
        r"(://[^/\s?#]+)[/?#]\S+",  # its path too, since reset links and webhooks keep their secret there
        r"(\S)[?#](?=\S*=)\S+",  # a query or a fragment, in an address without a scheme
        r"(\.[a-z]{2,12}(?::\d+)?|/[^\s?]*)\?\S+",
        rf"(<[\w:-]{{0,30}}{_SECRET_NAME}>)[^<]+",
        rf"""({_SECRET_NAME}(?:[_-][\w-]{{1,30}})?\\?["']?\]? ?(?:=>|[=:]) ?){_VALUE}""",
        rf"((?:--[\w-]{{0,30}}{_SECRET_NAME}|\b(?:password|passphrase|passcode|token|key|pin) (?:is|was)) ){_VALUE}",
        r"""((?:password|passphrase|secret|token|api key) )(?:"[^"]{4,}"|'[^']{4,}'|(?=\S*\d)\S{4,})""",
        r"(\b(?:bearer|basic) )(?=[a-z]*[\d=._-])[\w.+/=-]{6,}",
        r"((?<!\S)(?:-p ?|(?:-u|--user) (?=\S*:)))\S+",  # a password on a command line
        r"()\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AKIA|ASIA|AIza|eyJ)[\w.-]{12,}",
        r"()(?<![\w.+-])[\w.+-]+@[a-z][\w-]*\.[\w.-]+",
        r"((?:/home/|/Users/|\\Users\\))[^/\\\s]+",
    )
]
_LONG_NUMBER = re.compile(
    r"(?<!\d)(?<!\d-)(?!\d{4}-\d\d-\d\d\b)(?:\d[ -]?){5,}\d"
)  # a code, a card or an account; no date
_LONG_TOKEN = re.compile(r"[A-Za-z0-9+/=_-]{16,}")
_WORD = re.compile(r"\w{2,}")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def one_line(text: str, most: int) -> str:
    """Without line breaks, control characters or marks that reverse the text, and cut to a length."""
    text = " ".join(_COLOUR_CODE.sub("", text[: 4 * most]).split())
    if not text.isprintable():
        text = "".join(
            char for char in text if char in _JOINERS or unicodedata.category(char) not in ("Cc", "Cf", "Cs")
        )
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def redact(text: str, most: int = 200) -> str:
    """One line without secrets, addresses' paths and queries, or personal numbers. The cut comes last."""
    text = one_line(unicodedata.normalize("NFKC", text[:2000]), 500)
    for secret in _SECRETS:
        text = secret.sub(rf"\1{_HIDDEN}", text)
    text = _LONG_TOKEN.sub(lambda token: _HIDDEN if _looks_random(token[0]) else token[0], text)
    return one_line(_LONG_NUMBER.sub(_HIDDEN, text), most)


def without_query(title: str, url: str) -> str:
    """A page of search results repeats its query in its title."""
    values = " ".join(value for _, value in parse_qsl(url.partition("?")[2]))
    asked = set(_WORD.findall(unicodedata.normalize("NFKC", values).casefold()))
    title = _WORD.sub(lambda word: _HIDDEN if word[0].casefold() in asked else word[0], title)
    return re.sub(f"(?: ?{re.escape(_HIDDEN)})+(?= {re.escape(_HIDDEN)})", "", title).strip()


def _looks_random(token: str) -> bool:
    """Names and paths break into words; keys and hashes break into crumbs, or not at all."""
    pieces = [len(piece) for piece in _WORD_OR_NUMBER.findall(token)]
    unbroken = any(len(run) >= 20 and not run.isalpha() for run in re.split(r"[+/=_-]", token))
    return unbroken or max(pieces, default=0) >= 24 or (len(pieces) >= 5 and sum(pieces) / len(pieces) < 3.4)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
