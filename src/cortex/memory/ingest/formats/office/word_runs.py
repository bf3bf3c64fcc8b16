"""Rewrites as plain text what anydoc would drop from a Word document's body, or read wrongly."""

import re

from lxml import etree
from lxml.etree import _Element

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED

NEEDS_REWRITING = re.compile(rb"[<:](?:vanish|vertAlign|sym|noBreakHyphen|ffData|sdt)\b")

# The Symbol font has Greek and mathematics at the codes of other characters, and Wingdings has boxes and ticks.
_SYMBOL = dict(zip(range(0x41, 0x5B), "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", strict=True))
_SYMBOL |= dict(zip(range(0x61, 0x7B), "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True))
_SYMBOL |= dict(
    zip(b"\x2d\xa3\xa5\xac\xae\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xd2\xd3\xd4\xd6\xe5", "−≤∞←→°±≥×•÷≠≈®©™√∑", strict=True)
)
_FONTS = {
    "Symbol": {code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]"} | _SYMBOL,
    "Wingdings": dict.fromkeys(b"\x6f\x70\x71\x72\xa8", UNTICKED)
    | dict.fromkeys(b"\x78\xfd\xfe", TICKED)
    | {0xFB: "✗", 0xFC: "✓"},
    "Wingdings 2": {0xA3: UNTICKED, 0x4F: "✗", 0x50: "✓"} | dict.fromkeys(b"\x51\x52\x53\x54", TICKED),
}
_OFF = ("0", "false", "off")


def rewrite(body: _Element) -> None:
    for control in list(body.iter("{*}sdt")):  # a repeating section wraps whole rows
        for row in reversed(control.findall("{*}sdtContent/{*}tr") or control.findall("{*}sdtContent/{*}tc")):
            control.addnext(row)
    for element in list(body.iter("{*}sym", "{*}noBreakHyphen", "{*}ffData")):
        run = next(element.iterancestors("{*}r"), None)
        if run is not None and (text := _as_text(element)):
            words = etree.Element(run.tag[:-1] + "t")
            words.text = text
            if element.getparent() is run:
                run.replace(element, words)
            else:  # before the field, whose own runs are not shown
                run.addprevious(added := etree.Element(run.tag))
                added.append(words)
    for run in body.iter("{*}r"):
        hidden, raised = run.find("{*}rPr/{*}vanish"), run.find("{*}rPr/{*}vertAlign")
        for words in run.iterfind("{*}t"):
            if hidden is not None and value_of(hidden) not in _OFF:
                words.text = ""
            elif raised is not None and value_of(raised) == "superscript":  # or 10⁶ would read as 106
                words.text = re.sub(r"^(?=[-−]?\d)", "^", words.text or "")


def value_of(element: _Element | None, name: str = "val") -> str | None:
    """Strict and transitional files differ in their namespaces."""
    return None if element is None else element.get(f"{{{etree.QName(element).namespace}}}{name}")


def _as_text(element: _Element) -> str | None:
    if element.tag.endswith("noBreakHyphen"):
        return "-"
    if element.tag.endswith("sym"):
        code = int(value_of(element, "char") or "0", 16)
        font = _FONTS.get(value_of(element, "font") or "")
        return font.get(code & 0xFF, "\ufffd") if font else chr(code) if 32 <= code < 0xD800 else "\ufffd"
    if (box := element.find("{*}checkBox")) is not None:
        state = next(
            (found for name in ("checked", "default") if (found := box.find(f"{{*}}{name}")) is not None), None
        )
        return UNTICKED if state is None or value_of(state) in _OFF else TICKED
    chosen = int(value_of(element.find("{*}ddList/{*}result")) or 0)
    return next(map(value_of, element.findall("{*}ddList/{*}listEntry")[chosen:]), None)
