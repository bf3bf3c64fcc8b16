"""Plain text, Markdown, reStructuredText and source code: the decoded file, unchanged."""

import re
import tomllib
from collections.abc import Mapping

from cortex.memory.ingest.formats.dates import Dates
from cortex.memory.ingest.formats.fields import columns_of, flatten
from cortex.memory.ingest.formats.labels import OPENING, dated_by_name, first_heading, one_line, with_byline
from cortex.memory.ingest.formats.skip import holds_private_key
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError
from cortex.memory.tape import NOT_STORED, Document, Label

_MARKDOWN = {"md", "markdown", "mdx", "mdown", "qmd", "rmd"}
_PROSE = {*_MARKDOWN, "", "txt", "text", "rst", "rest", "org", "adoc"}
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FRONT_MATTER_CHARS = 8000
_UNDERLINE = re.compile(r"\n([=\-~*#^])\1{2,}[ \t]*$", re.MULTILINE)


def read(source: Source) -> Found:
    if holds_private_key(source.utf8):
        raise UnreadableError(f"holds a private key, {NOT_STORED}; take the key out to have the rest read")
    label, line, before = None, 1, ""
    for text in source.pieces(whole_lines=False):
        if label is None:
            label = _label(source, text) if source.suffix in _PROSE else dated_by_name(Label(), source.name)
        line, before = line + before.count("\n"), text
        yield Document(text, label, line)


def _label(source: Source, text: str) -> Label:
    head = text[:_FRONT_MATTER_CHARS]
    if "\r" in head:
        head = head.replace("\r\n", "\n").replace("\r", "\n")
    label = Label()
    if (front := _FRONT_MATTER.match(head)) and (matter := _parsed(front[1], front[2])):
        label = _from_front_matter(source.name, matter, front[0])
        head = head[front.end() :]
    opening = head[:OPENING]
    label = label._replace(title=label.title or _title(opening, source.suffix in _MARKDOWN))
    return with_byline(label, source.name, opening)


def _parsed(fence: str, matter: str) -> Mapping[str, object]:
    import yaml

    try:
        # The base loader leaves every value as it is spelt: the title "No" stays a word, and 1.10 a version.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        parsed = tomllib.loads(matter) if fence == "+++" else yaml.load(matter, loader)
    except (yaml.YAMLError, ValueError, RecursionError):
        # People leave a colon in a title unquoted, and mean the other lines all the same.
        return {name: value.strip("\"' ") for name, value in re.findall(r"^(\w+): +(.+)", matter, re.MULTILINE)}
    return parsed if isinstance(parsed, dict) else {}


def _from_front_matter(name: str, matter: Mapping[str, object], spelt: str) -> Label:
    # Only flat values are looked into, because YAML's aliases can make a nested one vast.
    fields = flatten({key: value for key, value in matter.items() if _is_flat(value)})
    columns = columns_of(tuple(fields))
    time = None
    if when := columns.when(fields):
        time = Dates(name).read(when, spelt.count("\n", 0, max(spelt.find(when), 0)) + 1)
    return Label(
        title=one_line(columns.pick(fields, "title")),
        author=one_line(columns.pick(fields, "author")),
        time=time,
        time_origin="front matter" if time else None,
        model_written=columns.by_model(fields),
    )


def _is_flat(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not any(isinstance(member, dict | list) for member in members)


def _title(opening: str, is_markdown: bool) -> str | None:
    """The first heading. Outside Markdown, a "#" counts only on the first line: further down it is a comment."""
    underline = _UNDERLINE.search(opening)
    above = opening[: underline.start()] if underline else opening
    if hashed := first_heading(above if is_markdown else above.lstrip().partition("\n")[0]):
        return hashed
    while underline:
        before, _, line = opening[: underline.start()].rpartition("\n")
        stands_alone = not any(map(str.isalnum, before.rpartition("\n")[2]))
        if stands_alone and any(map(str.isalnum, line)):
            return one_line(line)
        underline = _UNDERLINE.search(opening, underline.end())
    return first_heading(opening) if is_markdown else None
