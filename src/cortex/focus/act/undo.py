"""The undo stack. A snapshot is on the disk before a tab is touched, and stays there until the tabs are back.

Undo compares the snapshot with the tabs as they are and supplies the difference. So it does not matter how far the
action had got, or an earlier undo, when the daemon or the browser died.
"""

from collections import Counter
from typing import Any, Literal

from pydantic import BaseModel

from cortex.focus.act.browser import OpenTab, View
from cortex.focus.act.store import Store


class Change(BaseModel):
    kind: Literal["group_tabs", "bookmark_tabs", "close_tabs"]
    label: str
    title: str  # of the group or of the bookmarks' folder
    tabs: list[OpenTab]


class Snapshot(BaseModel):
    card: str
    t: float
    decision_id: str | None
    profile: str
    run: str
    copies: dict[str, int]  # how many tabs had each address
    changes: list[Change] = []

    def way_back(self, view: View, run: str) -> dict[str, Any]:
        """What the extension must do. It is never to close a tab."""
        restarted, unclaimed = run != self.run, list(view.tabs)
        ungroup, lost = [], []
        for change in self.changes:
            for saved in change.tabs if change.kind != "bookmark_tabs" else []:
                same = [tab for tab in unclaimed if (tab.url == saved.url if restarted else tab.id == saved.id)]
                if change.kind == "group_tabs" and (grouped := [tab for tab in same if tab.group == change.title]):
                    unclaimed.remove(grouped[0])
                    ungroup.append({"id": grouped[0].id, "index": saved.index})
                elif restarted or (change.kind == "close_tabs" and not same):
                    lost.append(saved)  # a grouped tab that has gone from a running browser was closed by the user
        missing, reopen = Counter(self.copies), []
        missing.subtract(tab.url for tab in view.tabs)
        for saved in lost:
            if missing[saved.url] > 0:
                missing[saved.url] -= 1
                reopen.append(saved.model_dump(include={"url", "window", "index"}))
        folders = [change for change in self.changes if change.kind == "bookmark_tabs"]
        return {
            "ungroup": ungroup,
            "open": reopen,
            "folders": [{"title": each.title, "urls": [tab.url for tab in each.tabs]} for each in folders],
        }


class UndoStack:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __len__(self) -> int:
        return int(self._store.run("SELECT count(*) FROM undo")[0][0])

    def newest(self, most: int = -1) -> list[Snapshot]:
        rows = self._store.run("SELECT snapshot FROM undo ORDER BY rowid DESC LIMIT ?", most)
        return [Snapshot.model_validate_json(text) for (text,) in rows]

    def latest(self) -> Snapshot | None:
        return next(iter(self.newest(1)), None)

    def save(self, snapshot: Snapshot) -> None:
        if snapshot.changes:
            self._store.run("REPLACE INTO undo VALUES (?, ?)", snapshot.card, snapshot.model_dump_json())
        else:
            self.drop(snapshot)

    def drop(self, snapshot: Snapshot) -> None:
        self._store.run("DELETE FROM undo WHERE card = ?", snapshot.card)
