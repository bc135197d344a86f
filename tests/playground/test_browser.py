import base64
import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from bdk.testing import serve, write_project
from tests.playground.agent import AUTH, FILES, GATES, PIXEL, TOKEN, printed_url

pytestmark = pytest.mark.heavy
WIDE, PHONE = {"width": 1200, "height": 760}, {"width": 375, "height": 760}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    with browser.new_context(viewport=WIDE, base_url=server.url) as context:
        page, errors, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto("/support/playground")
        page.get_by_label("Bearer token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Message")).to_be_focused()
        yield page
        assert not errors
        assert all(url.startswith((server.url, "data:")) and TOKEN not in url for url in urls)


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def sees(page, text):
    expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()


def audit(page, name):
    """Set BDK_TEST_SCREENSHOTS to a folder to keep a picture of each view."""
    folder = os.environ.get("BDK_TEST_SCREENSHOTS")
    for scheme, size in [("light", PHONE), ("dark", WIDE)] * bool(folder) + [("dark", PHONE), ("light", WIDE)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        if folder:
            page.screenshot(path=f"{folder}/{name}-{scheme}-{size['width']}.png")
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in serious]
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_chat_then_trace_logs_and_cost(page):
    say(page, "Where is order A-1042?")
    expect(page.locator("pre .hljs-string").first).to_have_text('"A-1042"')
    say(page, "It came broken. Please refund it.")
    sees(page, "needs your approval")
    page.reload()
    sees(page, "needs your approval")
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()
    audit(page, "chat")
    press(page, "Approve")
    sees(page, "Settled.")
    expect(page.get_by_label("Message")).to_be_focused()
    press(page, "Trace", "link")
    page.get_by_text("Step 2").first.click()
    sees(page, "You help customers")
    sees(page, '"status":"shipped"')
    audit(page, "trace")
    page.get_by_text("Raw events").click()
    sees(page, "approval.resolved")
    press(page, "Logs", "link")
    expect(page.locator(".entry a").first).to_contain_text("ses_")
    audit(page, "logs")
    press(page, "Cost", "link")
    expect(page.locator("tbody tr").first).to_contain_text("$0.0")
    assert page.locator(".chart").first.locator("span").last.bounding_box()["height"] > 100
    audit(page, "cost")


def test_a_reload_and_a_dropped_connection_lose_nothing(page):
    say(page, "hold on")
    sees(page, "So far")
    page.get_by_label("Message").fill("a draft")
    page.route("**/stream*", lambda route: route.abort())
    page.reload()
    sees(page, "Reconnecting")
    page.unroute("**/stream*")
    sees(page, "So far")
    expect(page.get_by_label("Message")).to_have_value("a draft")
    press(page, "Stop")
    sees(page, "Stopped.")
    GATES["hold on"].open()


def test_a_failed_turn_is_tried_again_and_a_server_that_returns_clears_its_errors(page):
    say(page, "fail")
    sees(page, "No credit is left.")
    press(page, "Try again")
    expect(page.get_by_label("Message")).to_have_value("fail")
    page.route("**/v1/session/**", lambda route: route.abort())
    page.reload()
    sees(page, "Reconnecting")
    press(page, "Send")
    sees(page, "cannot be reached")
    page.unroute("**/v1/session/**")
    expect(page.get_by_role("heading", name="fail")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("Message")).to_have_value("fail")
    page.goto("/support/playground?session=ses_gone")
    sees(page, "There is no session")
    expect(page.get_by_label("Message")).to_have_count(0)


def test_text_is_never_markup_and_attachments_arrive(page, model):
    files = [("dot.png", "image/png", base64.b64decode(PIXEL)), ("notes.txt", "text/plain", b"hi")]
    page.set_input_files(
        "[type=file]", [dict(zip(("name", "mimeType", "buffer"), file, strict=True)) for file in files]
    )
    sees(page, "notes.txt")
    say(page, "<img src=/x onerror=alert(1)> ![pic](/pic.png) [link](javascript:alert(1))")
    reply = page.locator(".prose")
    expect(reply).to_contain_text("Echo: <img src=/x onerror=alert(1)> Image: pic link")
    expect(reply.locator("img, [href^=javascript]")).to_have_count(0)
    expect(page.get_by_alt_text("Attachment")).to_be_visible()
    assert "data:image/png" in str(model.bodies[-1])
    page.get_by_label("Search sessions").fill("onerror")
    expect(page.locator(".list a")).to_have_count(1)


def test_a_tools_image_is_in_the_chat_and_in_what_the_model_was_sent(page):
    say(page, "photo, please")
    sees(page, "Settled.")
    expect(page.get_by_role("log")).to_have_attribute("aria-busy", "false")
    page.set_viewport_size({"width": 1200, "height": 420})
    (call := page.locator("summary", has_text="image")).click()
    expect(page.get_by_alt_text("The tool's image")).to_have_js_property("naturalWidth", 1)
    expect(call).to_be_in_viewport()
    press(page, "Trace", "link")
    page.get_by_text("Step 2").click()
    expect(page.get_by_alt_text("An image that the model was sent")).to_have_js_property("naturalWidth", 1)


def test_agent_calls_a_tool_and_fires_a_schedule(page):
    press(page, "Agent", "link")
    page.get_by_text("find_order").click()
    for name, value in {"order": "B-7", "limit": "3", "tags": '["gift"]'}.items():
        page.locator(f"[name={name}]").fill(value)
    press(page, "Call")
    sees(page, '"limit": 3')
    sees(page, '"gift"')
    page.get_by_text("How returns work.", exact=True).click()
    sees(page, "for 30 days")
    audit(page, "agent")
    press(page, "Fire digest")
    sees(page, "Echo:")


def test_a_subagents_call_is_denied_and_its_trace_opens(page, model):
    say(page, "delegate this")
    sees(page, "for the subagent checker")
    page.get_by_label("Reason").fill("Too late for that")
    press(page, "Deny")
    sees(page, "Settled.")
    assert "Too late for that" in str(model.bodies[-2])
    press(page, "Trace", "link")
    page.locator("summary:has(.span.subagent)").click()
    audit(page, "subagent")
    press(page, "Open the session of checker", "link")
    sees(page, "denied")
    press(page, "Top session", "link")
    sees(page, "delegate this")


def test_a_channels_session_says_where_answers_go_and_takes_a_file_alone(page):
    assert page.request.post("/support/v1/channels/desk", headers=AUTH).ok
    page.locator(".list a", has_text="From the desk").click()
    sees(page, "also posted to this conversation in desk")
    page.set_input_files("[type=file]", {"name": "log.txt", "mimeType": "text/plain", "buffer": b"hi"})
    press(page, "Send")
    sees(page, "Echo: Attached to the workspace: log.txt")


def test_long_and_deeply_nested_replies_are_shown(page):
    say(page, "\n" + ">" * 20_000 + " deep")
    expect(page.locator(".thread pre")).to_contain_text("> deep")
    say(page, "[early][1]\n\n" + "Some **bold** words.\n\n" * 300 + "[1]: https://example.com/late")
    expect(page.locator(".prose strong")).to_have_count(300)
    expect(page.get_by_role("link", name="early", exact=True)).to_have_attribute("href", "https://example.com/late")


def test_a_reminder_is_fired_by_hand(page):
    say(page, "remind me")
    sees(page, "Settled.")
    press(page, "Agent", "link")
    page.locator(".card", has_text="Ask how it went.").get_by_role("button").click()
    sees(page, "Echo: [Reminder")


def test_the_proxy_needs_no_token_from_the_page(browser, server):
    with (
        printed_url("playground", "--url", f"{server.url}/support", "--bearer-token", TOKEN) as url,
        browser.new_page() as page,
    ):
        page.goto(url)
        say(page, "by proxy")
        sees(page, "Echo: by proxy")


def test_a_worker_has_a_playground_without_the_views_of_missing_packs(browser, model, tmp_path):
    write_project(tmp_path / "agents/own", FILES | {".env": "OWN=1"})
    write_project(tmp_path / "agents/other", {"bot/instructions.md": "Help."})
    # An empty distribution hides the one of its name.
    site = write_project(tmp_path / "site", {"bdk_evals-1.dist-info/METADATA": "Name: bdk-evals\nVersion: 1\n"})
    with (
        serve(tmp_path / "agents", "--dev", "--mode", "multi", env=model.env | {"PYTHONPATH": str(site)}) as served,
        browser.new_page() as page,
    ):
        page.goto(served.url)
        page.get_by_text("/own").click()
        say(page, "from a worker")
        sees(page, "Echo: from a worker")
        expect(page.locator(".tabs a")).to_have_text(["Chat", "Trace", "Agent", "Logs", "Cost"])
        expect(page.locator(".bar .row a")).to_have_text(["All agents", "Docs"])
        press(page, "Logs", "link")
        sees(page, "ses_")


def test_evals_run_cancel_and_lead_to_a_trace(page):
    press(page, "Evals", "link")
    page.get_by_label("Filter by id or tag").fill("SMOKE")
    sees(page, "1 of 3 will run")
    page.get_by_label("Filter by id or tag").fill("")
    press(page, "Run")
    sees(page, "2 of 3 done")
    expect(page.locator("summary code")).to_have_text(["orders/wrong", "orders/found"])
    audit(page, "evals")
    press(page, "Cancel")
    sees(page, "cancelled")
    GATES["hold the case"].open()
    press(page, "Open its trace", "link")
    sees(page, "Turn 1")


def test_the_index_and_the_manual(page):
    press(page, "All agents", "link")
    sees(page, "/support")
    audit(page, "index")
    page.goto("/docs")
    page.get_by_label("Search the manual").fill("idempotency-key")
    page.keyboard.press("Enter")
    press(page, "HTTP API › Send a message", "link")
    sees(page, "starts a session")
    audit(page, "docs")
