"""The page's focus view, in real Chromium, beside the demo's running session."""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from cortex.focus import Control, Level, Records, demonstrate


@pytest.fixture
def session(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("cortex.focus.demo.story._FAST", 1000)
    playing = threading.Thread(target=lambda: list(demonstrate(lambda words: None, patience=60)))
    yield playing
    Control().stop()


def test_without_a_session_it_says_so(server):
    assert server.client.get("/api/focus").json()["status"] == {"running": False}
    assert server.client.post("/api/focus/answer", json={"choice": "undo"}).status_code == 409
    assert server.client.post("/api/focus/consent", json={"action": "x", "level": "preview"}).status_code == 400
    assert server.client.post("/api/focus/delete", json={}).is_client_error


def test_the_view_shows_the_session_answers_its_card_and_deletes_the_data(server, session):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        errors, view = [], page.locator("#focus")
        page.goto(server.link)
        page.get_by_role("navigation").get_by_role("link", name="Focus").click()
        view.get_by_text("Focus is not running").wait_for()

        view.get_by_label("Goal").fill("<b>Ship</b> it")
        view.get_by_role("button", name="Set goal").click()
        with page.expect_response("**/consent"):
            view.get_by_label("Close tabs").select_option("suggest")
        assert Records().consent.levels(0)["close_tabs"] == Level.SUGGEST
        assert server.client.get("/api/focus").json()["goal"] == "<b>Ship</b> it"

        session.start()
        view.get_by_role("button", name="Tidy up").click(timeout=60_000)
        view.get_by_role("heading", name="Tidied").wait_for()
        expect(view.locator(".badge").first).to_have_text("Simulated")
        expect(view.locator(".figures")).to_contain_text("bpm")

        page.on("dialog", lambda question: question.accept())
        view.get_by_role("button", name="Delete my data").click()
        view.get_by_text("Focus is not running").wait_for()
        expect(view.get_by_label("Close tabs")).to_have_value("preview")
        expect(view.get_by_label("Goal")).to_have_value("")
    assert errors == []
