"""Headless Firefox with the extension, driven over WebDriver BiDi. Playwright drives only its own build of Firefox."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager, suppress

from websockets.sync.client import connect

from cortex.focus.act import install_extension

from .rig import eventually

_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "browser.startup.page": 0}


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()

    def call(self, method, **given):
        self._socket.send(json.dumps({"id": next(self._numbers), "method": method, "params": given}))
        reply = json.loads(self._socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def pages(self):
        """Each one's id, by its address."""
        return {page["url"]: page["context"] for page in self.call("browsingContext.getTree", maxDepth=0)["contexts"]}

    def open(self, front, *behind):
        [first] = self.pages().values()
        self.call("browsingContext.navigate", context=first, url=front, wait="complete")
        for url in behind:
            page = self.call("browsingContext.create", type="tab", background=True)["context"]
            self.call("browsingContext.navigate", context=page, url=url, wait="complete")

    def run(self, page, script):
        reply = self.call("script.evaluate", expression=script, target={"context": page}, awaitPromise=True)
        return reply.get("result", {}).get("value")

    def card(self):
        return eventually(lambda: [page for url, page in self.pages().items() if "/card.html#" in url])[0]

    def click(self, page, selector):
        middle = f"""(() => {{ const box = document.querySelector({json.dumps(selector)})?.getBoundingClientRect();
            return box && `${{box.x + box.width / 2}} ${{box.y + box.height / 2}}`; }})()"""
        x, y = (round(float(part)) for part in eventually(lambda: self.run(page, middle)).split())
        steps = [
            {"type": "pointerMove", "x": x, "y": y},
            *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")),
        ]
        self.call("input.performActions", context=page, actions=[{"type": "pointer", "id": "mouse", "actions": steps}])


@contextmanager
def firefox(folder, profile):
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    )
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    command += ["--remote-allow-system-access"]  # to reach the card, which is the extension's page
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:

        def port():
            with suppress(OSError, ValueError):
                return json.loads((profile / "WebDriverBiDiServer.json").read_text())["ws_port"]

        try:
            with connect(f"ws://127.0.0.1:{eventually(port, 90)}/session", proxy=None, open_timeout=60) as socket:
                browser = Firefox(socket)
                browser.call("session.new", capabilities={})
                extension = {"type": "path", "path": str(install_extension(folder, firefox=True))}
                browser.call("webExtension.install", extensionData=extension)
                yield browser
        finally:
            process.terminate()
