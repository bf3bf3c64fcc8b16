"""A browser that is only a list of tabs, for the demo where there is no screen."""

from collections.abc import Iterable
from typing import Any

from cortex.focus.act.browser import Browser, OpenTab, Reply, View


class PretendBrowser(Browser):
    """It does whatever it is told, with none of the extension's own checks."""

    def __init__(self, tabs: Iterable[OpenTab], run: str = "pretend") -> None:
        super().__init__("pretend", run, self._obey)
        self.tabs = list(tabs)
        self._last_id = max((tab.id for tab in self.tabs), default=0)
        self.report()

    def report(self) -> View:
        self.tabs = [tab.model_copy(update={"index": index}) for index, tab in enumerate(self.tabs)]
        self.receive(view := View(tabs=tuple(self.tabs), window=1, focused=True))
        return view

    def _obey(self, call: dict[str, Any]) -> None:
        ids = [tab["id"] for tab in call.get("tabs", [])]
        result: Any = ids
        match call["call"]:
            case "workspace":
                result = self.report()
            case "group_tabs":
                self._set_group(ids, call["title"])
            case "close_tabs":
                self.tabs = [tab for tab in self.tabs if tab.id not in ids]
            case "restore_tabs":
                self._set_group([tab["id"] for tab in call["ungroup"]], None)
                for closed in sorted(call["open"], key=lambda tab: tab["index"]):
                    self._last_id += 1
                    self.tabs.insert(closed["index"], OpenTab(id=self._last_id, url=closed["url"], input="none"))
        if call["call"].endswith("_tabs"):
            self.report()
        self.receive(Reply(type="reply", id=call["id"], result=result))

    def _set_group(self, ids: list[int], title: str | None) -> None:
        self.tabs = [tab.model_copy(update={"group": title}) if tab.id in ids else tab for tab in self.tabs]
