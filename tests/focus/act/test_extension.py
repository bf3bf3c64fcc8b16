"""The real extension in real Chromium. One browser serves them all, and each test has a daemon of its own."""

import json
import shutil
import threading

import pytest
from playwright.sync_api import expect
from websockets.sync.server import serve

from cortex.focus.act import Level
from cortex.focus.act.browser import BrowserError
from cortex.focus.plan import BookmarkTabs, Breathing, CloseTabs, GroupTabs
from cortex.focus.state import State

from .. import rig

MARKUP = "<img src=x onerror=alert(1)>"
BODIES = {
    "form": "<textarea></textarea>",
    "framed": "<iframe srcdoc='<input>'></iframe>",
    "draft": "<p contenteditable>A draft that was there when the page loaded</p>",
    "tax": b"%PDF-1.4",
    "markup": f"<title>{MARKUP}</title>",
    "judge": """<a href="/tag/heap">Heap</a><div class="monaco-editor"><textarea></textarea></div>
        <button data-e2e-locator="console-submit-button">Submit</button><p data-e2e-locator="console-result"></p>
        <script>let submits = 0; const result = document.querySelector("p");
        document.querySelector("button").onclick = () => {
          submits += 1; result.textContent = "Judging"; setTimeout(() => (result.textContent = "Wrong Answer"), 20);
        };</script>""",
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def at():
    with rig.serving(BODIES) as address:
        yield address


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("focus")


@pytest.fixture(scope="module")
def chromium(folder, tmp_path_factory):
    with rig.chromium(folder, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def desk(folder, chromium):
    (folder / "actions.db").unlink(missing_ok=True)
    shutil.rmtree(folder / "policy_log", ignore_errors=True)
    desk = rig.Desk(folder, {"focus.leetcode_site": "judge.localhost"})
    with desk.coach.running():
        chromium.until(lambda: desk.step()["tabs"])
        yield desk


def ids(chromium):
    return [str(tab["id"]) for tab in chromium.tabs()]


def test_the_extension_itself_closes_no_tab_that_is_in_use(desk, chromium, at):
    chromium.open(*map(at, ["front", "form", "framed", "draft", "pinned", "idle"]))
    chromium.page_at(at("form")).locator("textarea").fill("half a letter")
    chromium.page_at(at("form")).goto(at("moved"))  # the letter is now behind the Back button
    chromium.page_at(at("framed")).frame_locator("iframe").locator("input").fill("in a frame")
    chromium.run("id => chrome.tabs.update(id, { pinned: true })", chromium.tabs()[4]["id"])
    browser = desk.coach.browsers.current()
    everything = [tab.model_dump() for tab in browser.look().tabs]
    with pytest.raises(BrowserError, match="more consent"):
        browser.ask("close_tabs", tabs=everything, consent_level=1, required_consent_level=2)
    browser.ask("close_tabs", tabs=everything, consent_level=2, required_consent_level=2)
    assert [url for url, _ in chromium.layout()] == [*map(at, ["pinned", "front", "moved", "framed", "draft"])]


def test_a_pdf_is_never_closed_since_typing_in_its_form_cannot_be_seen(desk, chromium, at):
    chromium.open(at("front"), at("tax"), at("idle"))
    browser = desk.coach.browsers.current()
    browser.ask("close_tabs", tabs=[tab.model_dump() for tab in browser.look().tabs])
    assert [url for url, _ in chromium.layout()] == [at("front"), at("tax")]


def test_a_page_can_neither_see_nor_press_the_card_nor_reach_the_daemon(desk, chromium, at):
    chromium.open(at("front"), at("markup"))
    card = desk.propose(CloseTabs(tabs=ids(chromium)[1:], why="duplicate"))
    expect(chromium.card().locator("label bdi")).to_have_text(MARKUP)
    expect(button := chromium.card().get_by_role("button", name="Tidy up")).to_be_enabled()
    button.evaluate("(button) => button.click()")  # even a script in the card's own frame
    endpoint = json.loads((desk.records.folder / "endpoint.json").read_text())
    seen = chromium.page.evaluate(
        """async ({ url, card }) => {
          await fetch(`${url}/answer`, { method: "POST", mode: "no-cors", body: JSON.stringify(card) }).catch(() => {});
          const socket = new WebSocket(`${url.replace("http", "ws")}/extension`);
          const opened = await new Promise((end) => (socket.onopen = socket.onerror = ({ type }) => end(type)));
          const host = document.documentElement.lastElementChild;
          host.click();
          return [opened, frames.length, host.shadowRoot, host.outerHTML, Boolean(find("Tidy"))];
        }""",
        {"url": endpoint["url"], "card": {"card": card["id"], "choice": "accept"}},
    )
    assert seen == ["error", 0, None, "<div></div>", False]

    chromium.page.evaluate("""() => {
      const cover = document.body.appendChild(Object.assign(document.createElement("div"), { popover: "manual" }));
      cover.style = "width: 100%; height: 100%; pointer-events: none";
      cover.showPopover();
    }""")
    expect(button).to_be_disabled()
    assert (desk.step()["card"], len(chromium.tabs())) == (card, 2)
    chromium.until(lambda: chromium.card().parent_frame is None)  # it has moved to a window of its own
    chromium.click("Tidy up")
    chromium.until(lambda: len(chromium.tabs()) == 1)


def test_the_card_follows_the_user_and_the_toolbar_can_pause(desk, chromium, at):
    chromium.open(at("front"), at("second"))
    desk.propose(Breathing())
    chromium.click("Start")
    chromium.until(lambda: desk.step()["card"]["seconds"])
    chromium.run("id => chrome.tabs.update(id, { active: true })", chromium.tabs()[1]["id"])
    chromium.until(lambda: [frame.page.url for frame in chromium.cards()] == [at("second")])
    expect(chromium.card().get_by_role("timer")).to_contain_text("Breathe")
    desk.coach.dialogue.withdraw(desk.now)
    chromium.until(lambda: desk.step() and not chromium.cards())
    chromium.page_at(at("second")).goto(chromium.run("`${location.origin}/card.html`"))
    chromium.context.pages[-1].get_by_role("button", name="Pause focus").click()
    chromium.until(lambda: desk.paused)


def test_leetcode_mode_guards_a_submit_and_rests_the_editor(desk, chromium, at):
    chromium.open(at("judge", "problems/two-sum/"))
    page, editor = chromium.page, chromium.page.locator("textarea")

    def submit():
        page.get_by_role("button", name="Submit").click()
        expect(page.locator("p")).to_have_text("Wrong Answer")

    assert chromium.until(lambda: desk.step(seconds=0)["problem"]) == {"name": "two-sum", "stage": "read"}
    desk.coach.browsers.current().ask("watch_problem", tab=chromium.tabs()[0]["id"])
    editor.fill("my code")
    submit(), submit()
    [offer] = chromium.until(lambda: desk.step(seconds=0)["card"])["offers"]
    assert (offer["kind"], offer["required_consent_level"]) == ("guard_submit", Level.PREVIEW)
    desk.press("accept", desk.step(seconds=60)["card"])
    submit()
    held = chromium.until(lambda: desk.step(seconds=0)["card"])
    assert (held["title"], page.evaluate("submits")) == ("Not submitted yet", 2)
    desk.press("accept", held)

    desk.records.consent.set("all", Level.OBSERVE)
    desk.records.consent.set("lock_editor", Level.AUTONOMOUS)
    submit()
    assert chromium.until(lambda: desk.step(State.FLOW, seconds=0.01, heart_rate=95)["card"])["seconds"] == 90
    page.get_by_role("button", name="Submit").click()
    assert page.evaluate("[submits, document.querySelector('.monaco-editor').inert]") == [3, True]
    chromium.click("Unlock now")
    page.wait_for_function("!document.querySelector('.monaco-editor').inert")
    assert editor.input_value() == "my code"


def test_another_program_on_the_daemons_port_is_told_nothing(chromium, folder, at):
    chromium.open(at("front"), at("idle"))
    heard, ended = [], threading.Event()

    def stranger(line):
        heard.append(json.loads(line.recv()))
        line.send(json.dumps({"proof": "a guess", "nonce": "n"}))
        line.send(json.dumps({"id": 1, "call": "workspace"}))
        heard.extend(map(json.loads, line))
        ended.set()

    with serve(stranger, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stale = folder / "extension" / "pairing.json"
        stale.write_text(json.dumps({"port": server.socket.getsockname()[1], "token": "from before a crash"}))
        chromium.until(ended.is_set)
        stale.unlink()
    assert {key for message in heard for key in message} == {"nonce"}


def test_undo_brings_everything_back_after_the_browser_has_restarted(desk, chromium, at):
    chromium.open(*map(at, ["front", "one", "two", "three"]))
    _, *others = ids(chromium)
    deeds = GroupTabs(tabs=others[:1], name="Later"), BookmarkTabs(tabs=others[1:], name="Kept")
    desk.press("accept", desk.propose(*deeds, CloseTabs(tabs=others[1:], why="bookmarked")))
    assert chromium.layout() == [(at("front"), False), (at("one"), True)]
    [kept] = chromium.run("chrome.bookmarks.search('Kept')")
    chromium.run("folder => chrome.bookmarks.create({ parentId: folder, url: 'http://mine.localhost/' })", kept["id"])
    first_run = desk.coach.browsers.current().run
    chromium.restart()
    chromium.until(lambda: [browser for browser in desk.coach.browsers.all if browser.run != first_run])
    desk.press("undo")
    assert {(at(name), False) for name in ("one", "two", "three")} <= set(chromium.layout())
    left = chromium.run("folder => chrome.bookmarks.getChildren(folder)", kept["id"])
    assert [bookmark["url"] for bookmark in left] == ["http://mine.localhost/"]
