"""The tray on macOS and Windows, by pystray. It needs a main thread to itself, so it runs as a helper process.

Looks go to the helper as lines of JSON, and chosen items come back alike. It ends when its input does.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cortex.focus.tray.look import Item, Look

_SIDE = 64  # pixels


class Icon:
    def __init__(self, chosen: Callable[[Item], None]) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import run; run()"]
        self._helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        threading.Thread(target=self._listen, args=(chosen,), daemon=True).start()

    def show(self, look: Look) -> None:
        with suppress(OSError):  # there is no tray, and the helper has ended
            if self._helper.stdin:
                self._helper.stdin.write(json.dumps(look).encode() + b"\n")

    def close(self) -> None:
        if self._helper.stdin:
            self._helper.stdin.close()

    def _listen(self, chosen: Callable[[Item], None]) -> None:
        for line in self._helper.stdout or ():
            chosen(Item(*json.loads(line)))
        self._helper.wait()


def run() -> None:
    import pystray

    def entry(item: Item) -> Any:
        return pystray.MenuItem(item.label, lambda: print(json.dumps(item), flush=True), enabled=bool(item.choice))

    def follow(icon: Any) -> None:
        try:
            for line in sys.stdin:
                title, colour, camera_on, paused, menu = json.loads(line)
                look = Look(title, colour, camera_on, paused, tuple(Item(*item) for item in menu))
                icon.icon, icon.title = look.picture(_SIDE), look.title
                icon.menu, icon.visible = pystray.Menu(*map(entry, look.menu)), True
        finally:
            icon.stop()

    pystray.Icon("cortex-focus").run(follow)
