"""How long Chromium, with an empty cache, takes to open a session of 10,000 events."""

import shutil
import tempfile
from pathlib import Path
from statistics import median

import httpx
from harness import Goals, now
from playwright.sync_api import sync_playwright

from bdk.testing import ScriptedModel, call, serve, write_project

EVENTS = 10_000
FILES = {
    "bot/instructions.md": "Help.",
    "bot/tools/look.py": "from bdk import tool\n\n@tool(effect='read')\ndef look(text: str):\n 'Look.'\n return text\n",
}


def respond(request):
    if (text := request.messages[-1].text).startswith("Question"):
        return [call("look", text=f"{number} of {text}") for number in range(50)]
    return "An **answer**, with code:\n\n```python\nprint(1)\n```"


def fill(url):
    """The session's id, and its number of turns."""
    path, events, turns = "/v1/session", 0, 0
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while events < EVENTS:
            turns += 1
            session = http.post(path, json={"message": f"Question {turns}"}).json()["sessionId"]
            path = f"/v1/session/{session}"
            events += http.get(f"{path}/stream", params={"startIndex": events, "until": "idle"}).text.count("\n")
    return session, turns


def opening_ms(browser, url, last_text):
    with browser.new_context(bypass_csp=True) as context:  # The wait below is a script.
        page = context.new_page()
        start = now()
        page.goto(url, wait_until="commit")
        page.wait_for_function("text => document.querySelector('.scroll')?.textContent.includes(text)", arg=last_text)
        return (now() - start) * 1e3


def main():
    goals = Goals()
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(respond).serve() as model,
        serve(write_project(Path(folder, "agent"), FILES), env=model.env) as server,
        sync_playwright() as playwright,
    ):
        session, turns = fill(server.url)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view in ("chat", "trace"):
            url = f"{server.url}/playground?session={session}&view={view}"
            times = [opening_ms(browser, url, f"Question {turns}") for _ in range(5)]
            goals.at_most(f"open {EVENTS:,} events in {view}", median(times), 1000, "ms")
    goals.finish()


if __name__ == "__main__":
    main()
