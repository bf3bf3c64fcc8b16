"""What is known of the user's work: their tabs, their goal and their latest errors. All of it is untrusted text."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cortex.focus.plan.cleaning import one_line

MOST_TABS = 5000
_RECENT_SECONDS = 900


def _cut(length: int) -> AfterValidator:
    return AfterValidator(lambda text: text[:length])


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
        """Only a web page or an empty tab is sure to open again on undo."""
        reopens = self.url.startswith(("http://", "https://")) or self.blank
        return reopens and not (self.pinned or self.audible or self.typed or self.private or self.active)

    @property
    def blank(self) -> bool:
        return self.url.rstrip("/") in ("about:blank", "chrome://newtab", "edge://newtab")


class Error(Frozen):
    """What an editor or a shell hook reported: a message, or a whole traceback."""

    text: Annotated[str, _cut(20_000)]
    t: float
    source: Annotated[str, _cut(200)] = ""  # such as the command that failed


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
    def recent_errors(self) -> list[Error]:
        """Those of the last quarter of an hour, oldest first."""
        recent = (error for error in self.errors if self.now - error.t <= _RECENT_SECONDS and error.text.strip())
        return sorted(recent, key=lambda error: error.t)
