"""What is known of the user's work: their tabs, their goal and their latest errors. All of it is untrusted text."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cortex.focus.plan.cleaning import one_line

MOST_TABS = 5000
_RECENT_SECONDS = 900
_ERROR_END = 10_000  # characters kept of each end of a long error, since languages differ in where the cause stands
_SITE = re.compile(r"https?://(?:[^/?#]*@)?(?:www\.)?([\w.-]{1,253}|\[[\w:]+\])")


def _both_ends(text: str) -> str:
    return text if len(text) <= 2 * _ERROR_END + 1 else f"{text[:_ERROR_END]}\n{text[-_ERROR_END:]}"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Tab(Frozen):
    id: Annotated[str, Field(min_length=1, max_length=200)]  # means something only to the browser
    title: Annotated[str, AfterValidator(lambda title: one_line(title, 500))] = ""
    url: str = ""
    window: str = ""
    active: bool = False  # in front, in its window
    pinned: bool = False
    audible: bool = False
    typed: bool = False  # holds typed input, or might
    private: bool = False
    grouped: bool = False  # is in a tab group already
    last_used: float | None = None  # seconds since the epoch

    @property
    def movable(self) -> bool:
        return not (self.pinned or self.private or self.grouped)

    @property
    def closable(self) -> bool:
        """Only a web page is sure to open again on undo. Even about:blank may hold what a script wrote there."""
        reopens = self.url.startswith(("http://", "https://"))
        return reopens and not (self.pinned or self.audible or self.typed or self.private or self.active)

    @property
    def disposable(self) -> bool:
        """A plan also leaves alone what the user has filed in a group."""
        return self.closable and not self.grouped

    @property
    def site(self) -> str:
        """Empty for what is not a web page."""
        return found[1] if (found := _SITE.match(self.url)) else ""

    @property
    def name(self) -> str:
        """Its title, but not its address, which is what a browser calls a page that has none."""
        address = rf"{re.escape(self.site)}(?::\d+)?[/?#]" if self.site else "(?:data|blob|file|view-source):"
        return re.split(address, self.title, maxsplit=1)[0].strip() or self.site


class Error(Frozen):
    """What an editor or a shell hook reported: a message, or a whole traceback."""

    text: Annotated[str, AfterValidator(_both_ends)]
    t: float
    source: Annotated[str, AfterValidator(lambda source: one_line(source, 200))] = ""  # such as the command that failed


class Context(Frozen):
    now: float
    tabs: Annotated[tuple[Tab, ...], Field(max_length=MOST_TABS)] = ()
    goal: Annotated[str, AfterValidator(lambda goal: one_line(goal, 500))] = ""
    errors: tuple[Error, ...] = ()

    @property
    def public_tabs(self) -> list[Tab]:
        """Private windows are not looked at, counted or touched."""
        return [tab for tab in self.tabs if not tab.private]

    @property
    def front(self) -> Tab | None:
        """The tab that the user is looking at, unless it is private."""
        tab = max((tab for tab in self.tabs if tab.active), key=lambda tab: tab.last_used or 0, default=None)
        return None if tab is None or tab.private else tab

    @property
    def recent_errors(self) -> list[Error]:
        """Those of the last quarter of an hour, oldest first."""
        recent = (error for error in self.errors if self.now - error.t <= _RECENT_SECONDS and error.text.strip())
        return sorted(recent, key=lambda error: error.t)
