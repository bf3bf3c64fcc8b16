"""The demo's browser: a throwaway profile of Chrome, Edge or Chromium, with made-up pages served on this machine."""

import html
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cortex.focus.act import OpenTab

GOAL = "Fix the login redirect"
_PAGES = {
    "issues.localhost/login-redirect": "Login redirect loops forever",
    "docs.localhost/redirects": "Redirects after login",
    "news.localhost/today": "Today's headlines",
    "shop.localhost/desks": "Standing desks compared",
    "recipes.localhost/lentils": "Lentil soup in 30 minutes",
    "trains.localhost/weekend": "Trains for the weekend",
    "weather.localhost/week": "The week's weather",
}
_OPEN = [*_PAGES, "news.localhost/today"]  # one is open twice
_PAGE = """<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>{0}</title>
<body style="font: 17px/1.6 system-ui; max-width: 34em; margin: 12vh 8vw"><h1>{0}</h1>
<p>This is a made-up page in Cortex's demo. A simulated person is about to become overloaded.
<p>When the card appears, press <b>Tidy up</b> and watch the tabs above. Then press <b>Undo</b>."""
_BROWSERS = (
    *("chromium", "chromium-browser", "microsoft-edge", "google-chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_QUIET = "no-first-run no-default-browser-check disable-background-networking disable-component-update disable-sync"


def pretend_tabs() -> list[OpenTab]:
    return [
        OpenTab(id=number, url=f"http://{page}", title=_PAGES[page], active=number == 1, input="none")
        for number, page in enumerate(_OPEN, 1)
    ]


def find_browser() -> str | None:
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return next(filter(None, map(shutil.which, _BROWSERS)), None) if has_screen else None


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        title = _PAGES.get(self.headers.get("Host", "").partition(":")[0] + self.path)
        self.send_response(200 if title else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(_PAGE.format(html.escape(title or "Not found")).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def opened(program: str, extension: Path, profile: Path) -> Iterator[subprocess.Popen[bytes]]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as pages:
        threading.Thread(target=pages.serve_forever, args=(0.05,), daemon=True).start()
        addresses = [f"http://{page.replace('/', f':{pages.server_port}/', 1)}" for page in _OPEN]
        browser = _launch(program, extension, profile, addresses)
        try:
            yield browser
        finally:
            browser.terminate()
            with suppress(subprocess.TimeoutExpired):
                browser.communicate(timeout=5)
            browser.kill()
            pages.shutdown()


def _launch(program: str, extension: Path, profile: Path, addresses: list[str]) -> subprocess.Popen[bytes]:
    command = [program, f"--user-data-dir={profile}", *(f"--{flag}" for flag in _QUIET.split())]
    command += ["--password-store=basic", "--use-mock-keychain", "--window-size=1200,800"]
    command += ["--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    if sys.platform == "win32":
        return subprocess.Popen([*command, f"--load-extension={extension}", *addresses])
    # Chrome loads an extension only through its debugging pipe, on descriptors 3 and 4. It quits when that closes.
    command += ["--remote-debugging-pipe", "--enable-unsafe-extension-debugging", "--no-startup-window"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # or it does not start
    piped = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *command]
    browser = subprocess.Popen(piped, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    threading.Thread(target=_furnish, args=(browser, extension, addresses), daemon=True).start()
    return browser


def _furnish(browser: subprocess.Popen[bytes], extension: Path, addresses: list[str]) -> None:
    """The pages come second, since the extension closes no page that it has not watched from the start."""
    assert browser.stdin and browser.stdout
    pages = [{"url": url, "background": number > 0} for number, url in enumerate(addresses)]
    calls = [("Extensions.loadUnpacked", {"path": str(extension)}), *(("Target.createTarget", page) for page in pages)]
    with suppress(OSError, ValueError):  # the browser has gone
        for number, (method, given) in enumerate(calls):
            browser.stdin.write(json.dumps({"id": number, "method": method, "params": given}).encode() + b"\0")
            browser.stdin.flush()
            while browser.stdout.read(1) not in (b"\0", b""):
                pass
