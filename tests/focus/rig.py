"""For the tests and the benchmark: a coach with its own clock, pages on loopback, and Chromium with the extension."""

import html
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import sync_playwright

from cortex.focus.act import Answer, Coach, OpenTab, PretendBrowser, install_extension
from cortex.focus.act.proposal import Proposal
from cortex.focus.loop import Reading
from cortex.focus.policy import Receptivity
from cortex.focus.state import Estimate, State
from cortex.settings import load_settings

# A tidy-up is then certain, at any hour.
CERTAIN = {"eval.arms": "simplify_workspace", "focus.trigger.start_hour": 0, "focus.trigger.end_hour": 0}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def eventually(condition, seconds=30, sleep=time.sleep):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        sleep(0.02)
    return found


def tabs(*names, **marks):
    """Tabs numbered from 1, the first in front. `pinned=[2]` marks the second."""
    return [
        OpenTab(
            id=number,
            url=f"https://{name}.example/",
            title=name,
            active=number == 1,
            input="typed" if number in marks.get("typed", ()) else "none",
            pinned=number in marks.get("pinned", ()),
            audible=number in marks.get("audible", ()),
        )
        for number, name in enumerate(names, 1)
    ]


class Desk:
    """A coach whose time passes only with each reading."""

    def __init__(self, folder, overrides=None):
        self.now, self.paused = time.time(), False
        settings = load_settings(overrides=CERTAIN | (overrides or {}))
        self.coach = Coach(settings, folder, lambda: self.now, lambda paused: setattr(self, "paused", paused))
        self.records = self.coach.records

    def pretend(self, open_tabs, run="pretend"):
        self.coach.browsers.all = [browser := PretendBrowser(open_tabs, run)]
        return browser

    def step(self, state=State.FLOW, seconds=0.5, heart_rate=70, application="", **signs):
        self.now += seconds
        estimate = Estimate(state, None, {each: float(each is state) for each in State}, 0, [])
        reading = Reading(self.now, None, None, {"heart_rate": heart_rate}, estimate)
        return self.coach.step(reading, Receptivity(paused=self.paused, **signs), application)

    def overload(self):
        return self.step(State.HYPER)["card"]

    def propose(self, *deeds):
        """Offer these, as if a plan had."""
        browser = self.coach.browsers.current()
        proposal = Proposal("A plan", "", deeds, browser=browser, **({"view": browser.look()} if browser else {}))
        self.coach.dialogue.open(self.now, proposal)
        return self.step()["card"]

    def press(self, choice, card=None, spared=()):
        return self.coach.answer(Answer(card=card["id"] if card else "", choice=choice, spared=spared))["card"]


@contextmanager
def serving(bodies):
    """Gives a function from a page's name to its address. The name is its site and its title."""

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.headers["Host"].partition(".")[0]
            is_pdf = isinstance(body := bodies.get(name, ""), bytes)
            self.send_response(200)
            self.send_header("Content-Type", "application/pdf" if is_pdf else "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body if is_pdf else f"<!doctype html>{body}<title>{html.escape(name)}</title>".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield lambda name, path="": f"http://{name}.localhost:{server.server_port}/{path}"
        server.shutdown()


class Chromium:
    def __init__(self, playwright, folder, profile):
        self._playwright, self._extension, self._profile = playwright, install_extension(folder), profile
        self.start()

    def start(self):
        self.context = self._playwright.chromium.launch_persistent_context(
            self._profile,
            executable_path=shutil.which("chromium"),
            args=[f"--load-extension={self._extension}", *FLAGS],
            ignore_default_args=["--disable-extensions"],
            viewport={"width": 900, "height": 700},
        )
        self.page = self.context.pages[0]
        [self._worker] = self.until(lambda: self.context.service_workers)
        self.until(lambda: self.run("Boolean(globalThis.chrome?.tabs)"))
        self._first = self.tabs()[0]["id"]

    def restart(self):
        self.context.close()
        self.start()

    def until(self, condition):
        return eventually(condition, sleep=lambda seconds: self.page.wait_for_timeout(1000 * seconds))

    def run(self, script, argument=None):
        """In the extension's worker."""
        return self._worker.evaluate(script, argument)

    def open(self, front, *behind):
        """These pages and no others."""
        self.run("ids => chrome.tabs.remove(ids)", [tab["id"] for tab in self.tabs() if tab["id"] != self._first])
        self.page.goto(front)
        self.run("urls => Promise.all(urls.map((url) => chrome.tabs.create({ url, active: false })))", behind)
        self.until(self.loaded)

    def loaded(self):
        return all(tab["status"] == "complete" for tab in self.tabs())

    def tabs(self):
        return self.run("chrome.tabs.query({ windowType: 'normal' })")

    def layout(self):
        """Each tab's address, and whether it is in a group."""
        return [(tab.get("pendingUrl") or tab["url"], tab["groupId"] != -1) for tab in self.tabs()]

    def page_at(self, url):
        return self.until(lambda: [page for page in self.context.pages if page.url == url])[0]

    def cards(self):
        return [frame for page in self.context.pages for frame in page.frames if "/card.html#" in frame.url]

    def card(self):
        return self.until(self.cards)[-1]

    def click(self, label):
        self.card().get_by_role("button", name=label, exact=True).click()


@contextmanager
def chromium(folder, profile):
    with sync_playwright() as playwright:
        browser = Chromium(playwright, folder, profile)
        try:
            yield browser
        finally:
            browser.context.close()
