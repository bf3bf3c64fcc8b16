"""The tray on Linux: a StatusNotifierItem with a dbusmenu, on the session bus. With no tray there, it does nothing."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from dbus_fast import Message, PropertyAccess, Variant
from dbus_fast.aio import MessageBus
from dbus_fast.annotations import (
    DBusBool,
    DBusInt32,
    DBusObjectPath,
    DBusSignature,
    DBusStr,
    DBusUInt32,
    DBusVariant,
)
from dbus_fast.service import ServiceInterface, dbus_method, dbus_property, dbus_signal
from PIL import Image

from cortex.focus.event_loop import in_background
from cortex.focus.tray.look import Item, Look

_WATCHER, _DAEMON = "org.kde.StatusNotifierWatcher", "org.freedesktop.DBus"
_ITEM_PATH, _MENU_PATH = "/StatusNotifierItem", "/MenuBar"
_SIDES = (22, 48)  # pixels

Ids = Annotated[list[int], DBusSignature("ai")]
Names = Annotated[list[str], DBusSignature("as")]


class Icon:
    def __init__(self, chosen: Callable[[Item], None]) -> None:
        self._item, self._menu = _Item(), _Menu(chosen)
        self._serving = in_background(self._serve())

    def show(self, look: Look) -> None:
        async def update() -> None:
            self._item.show(look)
            self._menu.show(look.menu)

        in_background(update())

    def close(self) -> None:
        self._serving.cancel()

    async def _serve(self) -> None:
        """Register with each tray that comes: at login, the panel may start after focus does."""
        bus, tray_came = await MessageBus().connect(), asyncio.Event()
        try:
            bus.export(_ITEM_PATH, self._item)
            bus.export(_MENU_PATH, self._menu)
            bus.add_message_handler(lambda message: tray_came.set() if message.member == "NameOwnerChanged" else None)
            rule = f"type='signal',member='NameOwnerChanged',arg0='{_WATCHER}'"
            await bus.call(Message(_DAEMON, "/org/freedesktop/DBus", _DAEMON, "AddMatch", signature="s", body=[rule]))
            while True:
                call = _WATCHER, "/StatusNotifierWatcher", _WATCHER, "RegisterStatusNotifierItem"
                await bus.call(Message(*call, signature="s", body=[bus.unique_name]))
                await tray_came.wait()
                tray_came.clear()
        finally:
            bus.disconnect()


class _Item(ServiceInterface):
    def __init__(self) -> None:
        super().__init__("org.kde.StatusNotifierItem")
        self._title = "Cortex focus"
        self._pictures: list[tuple[int, int, bytes]] = []

    def show(self, look: Look) -> None:
        self._title, self._pictures = look.title, [(side, side, _argb(look, side)) for side in _SIDES]
        self.NewIcon()
        self.NewTitle()
        self.NewToolTip()

    @dbus_property(PropertyAccess.READ)
    def Id(self) -> DBusStr:
        return "cortex-focus"

    @dbus_property(PropertyAccess.READ)
    def Category(self) -> DBusStr:
        return "ApplicationStatus"

    @dbus_property(PropertyAccess.READ)
    def Status(self) -> DBusStr:
        return "Active"

    @dbus_property(PropertyAccess.READ)
    def Title(self) -> DBusStr:
        return self._title

    @dbus_property(PropertyAccess.READ)
    def IconPixmap(self) -> Annotated[list[tuple[int, int, bytes]], DBusSignature("a(iiay)")]:
        return self._pictures

    @dbus_property(PropertyAccess.READ)
    def ToolTip(self) -> Annotated[tuple[Any, ...], DBusSignature("(sa(iiay)ss)")]:
        return "", [], self._title, ""

    @dbus_property(PropertyAccess.READ)
    def ItemIsMenu(self) -> DBusBool:
        return True

    @dbus_property(PropertyAccess.READ)
    def Menu(self) -> DBusObjectPath:
        return _MENU_PATH

    @dbus_signal()
    def NewIcon(self) -> None: ...

    @dbus_signal()
    def NewTitle(self) -> None: ...

    @dbus_signal()
    def NewToolTip(self) -> None: ...


class _Menu(ServiceInterface):
    def __init__(self, chosen: Callable[[Item], None]) -> None:
        super().__init__("com.canonical.dbusmenu")
        self._chosen, self._revision, self._last_id = chosen, 0, 0
        self._items: dict[int, Item] = {}

    def show(self, menu: tuple[Item, ...]) -> None:
        """An id never passes to another item, so a click on a menu that has just changed cannot do something else."""
        ids = {item: number for number, item in self._items.items()}
        self._items = {ids.get(item, fresh): item for fresh, item in enumerate(menu, self._last_id + 1)}
        self._last_id += len(menu)
        self._revision += 1
        self.LayoutUpdated()

    @dbus_property(PropertyAccess.READ)
    def Version(self) -> DBusUInt32:
        return 3

    @dbus_method()
    def GetLayout(
        self, parent: DBusInt32, depth: DBusInt32, names: Names
    ) -> Annotated[tuple[int, Any], DBusSignature("u(ia{sv}av)")]:
        numbers = self._items if parent == 0 and depth else ()
        children = [Variant("(ia{sv}av)", (number, self._properties(number), [])) for number in numbers]
        return self._revision, (parent, self._properties(parent), children)

    @dbus_method()
    def GetGroupProperties(self, ids: Ids, names: Names) -> Annotated[list[Any], DBusSignature("a(ia{sv})")]:
        return [(number, self._properties(number)) for number in ids or self._items]

    @dbus_method()
    def AboutToShow(self, number: DBusInt32) -> DBusBool:
        return False

    @dbus_method()
    def Event(self, number: DBusInt32, kind: DBusStr, data: DBusVariant, time: DBusUInt32) -> None:
        self._handle(number, kind)

    @dbus_method()
    def EventGroup(self, events: Annotated[list[Any], DBusSignature("a(isvu)")]) -> Ids:
        for number, kind, *_ in events:
            self._handle(number, kind)
        return []

    @dbus_signal()
    def LayoutUpdated(self) -> Annotated[tuple[int, int], DBusSignature("ui")]:
        return self._revision, 0

    def _handle(self, number: int, kind: str) -> None:
        if kind == "clicked" and (item := self._items.get(number)) and item.choice:
            asyncio.get_running_loop().run_in_executor(None, self._chosen, item)

    def _properties(self, number: int) -> dict[str, Variant]:
        if (item := self._items.get(number)) is None:
            return {"children-display": Variant("s", "submenu")} if number == 0 else {}
        label = item.label.replace("_", "__")  # one underscore would mark a shortcut
        return {"label": Variant("s", label), "enabled": Variant("b", bool(item.choice))}


def _argb(look: Look, side: int) -> bytes:
    red, green, blue, alpha = look.picture(side).split()
    return Image.merge("RGBA", (alpha, red, green, blue)).tobytes()
