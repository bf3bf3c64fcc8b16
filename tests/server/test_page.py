"""The web page, in real Chromium. Any error in its console, such as a breach of its policy, fails the test."""

import json
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from playwright.sync_api import expect, sync_playwright

from cortex import verify
from cortex.server import Tokens

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
VIEWS = ["Ask", "Files", "Map", "Connections", "Timeline", "Chat", "Verify", "Focus"]

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser(server):
    # A first use may download a model and compile its kernels, which is no part of the page's time.
    server.memory.ask("Who builds the ferry?")
    server.memory.connections()
    chat = {"model": "cortex-aware", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
    server.client.post("/v1/chat/completions", json=chat).raise_for_status()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())


@pytest.fixture
def page(browser, server):
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        page, errors, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and "status of 4" not in line.text and errors.append(line))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(server.link)
        expect(page.get_by_role("heading", name="Ask your files")).to_be_visible()
        yield page
    assert errors == []
    assert all(address.startswith(server.url) and server.token not in address for address in addresses)


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    section = page.locator(f"#{view.lower()}")
    expect(section.get_by_role("heading", level=1)).to_be_visible()
    return section


def say(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def drop(page, *paths):
    """As from a file manager."""
    browser, data = (
        page.context.new_cdp_session(page),
        {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1},
    )
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 500, "data": data})
        expect(page.locator(".dragging")).to_have_count(int(step != "drop"))


def test_the_token_leaves_the_address_and_a_tab_without_it_asks(page, server):
    assert page.url == f"{server.url}/#/ask"
    expect(page.locator("#holdings")).to_contain_text("files")
    other = page.context.new_page()
    other.goto(server.url)
    expect(other.get_by_label("Token")).to_be_focused()
    say(other, "wrong")
    expect(other.get_by_text("That is not this server’s token.")).to_be_visible()
    say(other, server.token)
    expect(other.locator("#holdings")).to_contain_text("files")


def test_by_keyboard_from_a_question_to_its_source_and_a_verified_certificate(page, write):
    say(page, "What is the hull made of?")
    expect(page.locator(".answer")).to_have_text("larch")
    expect(page.get_by_label("How much was read")).to_contain_text("of your text")
    for _ in range(4):  # the button, the kind, the budget, the quote
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#source mark")).to_have_text("Its hull is made of larch.")
    expect(page.locator("#source")).to_contain_text("48,000 euros")
    page.keyboard.press("Escape")
    expect(page.locator("#ask .quote").first).to_be_focused()

    with page.expect_download() as download:
        page.get_by_role("button", name="Download the certificate").press("Enter")
    view, saved = go(page, "Verify"), download.value.path()
    view.locator("input[type=file]").set_input_files(saved)
    expect(view.locator(".verdict")).to_have_text("Valid")
    drop(page, write("forged.json", json.dumps(json.loads(saved.read_bytes()) | {"question": "What else?"})))
    expect(view.locator(".verdict")).to_have_text("Not valid")

    stranger = Ed25519PrivateKey.generate()
    theirs = json.loads(saved.read_bytes()) | {"key": stranger.public_key().public_bytes_raw().hex()}
    theirs["question"] = {"style": {"position": "fixed"}}
    drop(
        page, write("theirs.json", json.dumps(theirs | {"signature": stranger.sign(verify.signed_bytes(theirs)).hex()}))
    )
    expect(view.locator(".facts dd").first).to_have_text('{"style":{"position":"fixed"}}')


def test_the_budget_turns_up(page):
    say(page, "How many pear trees are there in the orchard?")
    report = page.get_by_label("How much was read")
    expect(report).to_contain_text("Read more")
    expect(report).not_to_contain_text("Read 100%")
    report.get_by_role("button", name="Read everything").click()
    expect(report).to_contain_text("Read 100% of your text")
    page.get_by_role("textbox").fill("How many passages mention larch?")
    page.keyboard.press("Enter")
    expect(report).to_contain_text("Searched all your text")


def test_the_pictures_lead_to_quotes(page):
    view = go(page, "Map")
    view.locator("svg .tile.leaf").first.press("Enter")
    expect(view.get_by_role("heading", name="Passages")).to_be_visible()
    view = go(page, "Connections")
    view.get_by_label("Another").fill("pear trees")
    view.get_by_label("One thing").fill("larch")
    page.keyboard.press("Enter")
    expect(view.locator(".picture svg")).to_contain_text("Skerry")
    view = go(page, "Timeline")
    say(page, "launch")
    expect(view.locator("svg .dot")).to_have_count(2)
    view.locator("svg .dot").last.press("Enter")
    expect(page.locator(".quote:focus")).to_contain_text("moved to 3 March")


def test_a_dropped_folder_is_added_and_its_markup_stays_text(page, write):
    name, text = "<img src=x>.txt", "The <b>figurehead</b> is <img src=x onerror=alert(1)> a <script>seal</script>."
    write("carvings/.env", "PASSWORD=figurehead")
    drop(page, write(f"carvings/bow/{name}", text).parents[1], write("scan.pdf", "%PDF-1.4 and no more"))
    expect(page.locator(".uploads .badge")).to_have_text(["Not read", "Added"])
    expect(page.locator(".uploads .name")).to_have_text(["scan.pdf", f"carvings/bow/{name}"])
    view = go(page, "Ask")
    view.get_by_role("radio", name="Search").check()
    page.get_by_role("textbox").focus()
    say(page, "figurehead")
    view.get_by_role("button", name=name).click()
    expect(page.locator("#source mark")).to_have_text(text)
    assert page.locator(":is(main, dialog) :is(img, script)").count() == 0


def test_a_file_goes_in_the_scope_that_is_named_and_another_token_sees_none_of_it(
    page, server, write, shared_cache, monkeypatch
):
    monkeypatch.setenv("CORTEX_HOME", str(shared_cache.parent))  # the server's, where it looks for tokens
    view = go(page, "Files")
    view.get_by_text("Put what I add in a scope").click()
    view.get_by_label("Scope").fill("hr")
    drop(page, write("pay.md", "Wages are paid on Fridays."))
    expect(view.locator(".facts")).to_contain_text("hr (1)")
    assert [hit.source for hit in server.memory.within(["hr"]).search("wages")] == ["pay.md"]

    # Nothing that the owner saw stays in the tab once it has a limited token.
    page.goto(f"{server.url}/#token={Tokens(server.memory).create(['legal'])[1]}")
    expect(page.locator("#holdings")).to_contain_text("0 files")
    expect(page.locator("body")).not_to_contain_text("pay.md")
    expect(go(page, "Focus")).to_contain_text("limited to scopes")


def test_a_chat_shows_entropy_and_delegations(page):
    view = go(page, "Chat")
    say(page, "What is 17 * 23?")
    expect(view.locator(".delegation")).to_contain_text("391")
    shades = view.locator(".token").evaluate_all("all => all.map((token) => getComputedStyle(token).backgroundColor)")
    assert len(set(shades)) > 3


def test_every_view_fits_a_phone_and_the_theme_follows_the_system_or_the_button(page):
    page.set_viewport_size({"width": 340, "height": 700})
    for view in VIEWS:
        expect(go(page, view).locator("[aria-busy=true], .picture > svg:empty")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
    body, light, dark = page.locator("body"), "rgb(247, 246, 242)", "rgb(20, 23, 24)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    expect(body).to_have_css("background-color", light)
