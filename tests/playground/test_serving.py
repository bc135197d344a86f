import re
import zipfile

import httpx
import pytest

from bdk.testing import run, serve, write_project
from tests.manual import block
from tests.packaging.workspace import ROOT, shell
from tests.playground.agent import AUTH, PIXEL, TOKEN, printed_url


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, follow_redirects=True, timeout=60, trust_env=False) as client:
        yield client


def converse(http, message):
    session = http.post("/support/v1/session", json={"message": message}, headers=AUTH).json()["sessionId"]
    http.get(f"/support/v1/session/{session}/stream?until=idle", headers=AUTH)
    return session


def test_pages_load_without_the_token_and_data_does_not(http):
    for path in ("/", "/support/playground", "/support/playground/", "/support/", "/docs"):
        policy = http.get(path).raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    for path in ("", "/cost", "/sessions/ses_1/steps/1", "/sessions/ses_1/images/1"):
        assert http.get(f"/support/v1/playground{path}").status_code == 401
    assert http.get("/support/playground/assets/..%2Fapi.py").status_code == 404


def test_a_step_shows_what_the_model_was_sent(http, model):
    session = converse(http, "Where is my order?")
    events = http.get(f"/support/v1/session/{session}/events?format=json", headers=AUTH).json()["events"]
    index = [event["index"] for event in events if event["type"] == "step.started"][-1]
    steps = f"/support/v1/playground/sessions/{session}/steps"
    shown = http.get(f"{steps}/{index}", headers=AUTH).json()
    system, *sent = model.bodies[-1]["messages"]
    assert shown["instructions"] == system["content"]
    assert [(m["role"], m["text"]) for m in shown["messages"]] == [(m["role"], m.get("content") or "") for m in sent]
    assert http.get(f"{steps}/0", headers=AUTH).json()["error"] == "unknown_step"


def test_a_tools_images_are_reached_only_through_their_own_session(http):
    session, other = converse(http, "photo"), converse(http, "Hello")
    events = http.get(f"/support/v1/session/{session}/events?format=json", headers=AUTH).json()["events"]
    last = {event["type"]: event["index"] for event in events}

    def get(session, kind, index):
        return http.get(f"/support/v1/playground/sessions/{session}/{kind}/{index}", headers=AUTH).json()

    images = [{"mediaType": "image/png", "data": PIXEL}]
    assert get(session, "images", last["action.result"])["images"] == images
    assert get(session, "steps", last["step.started"])["messages"][-1]["images"] == images
    for where, index in ((other, last["action.result"]), (session, 0), (session, 10**9)):
        assert get(where, "images", index)["error"] == "unknown_result"


@pytest.mark.parametrize("unit", ["hour", "day"])
def test_cost_counts_each_turn_once(http, unit):
    def tokens():
        periods = http.get(f"/support/v1/playground/cost?unit={unit}", headers=AUTH).json()["periods"]
        return sum(period["tokens"] for period in periods)

    before = tokens()
    converse(http, "Where is my order?")
    assert tokens() - before == 820 + 31 + 960 + 84


def test_the_manual_links_its_pages_and_keeps_a_query_as_text(http):
    page = http.get("/docs/http-api").text
    assert '<a href="events">event</a>' in page
    assert 'href="http-api#send-a-message"' in http.get("/docs/?q=IDEMPOTENCY-key").text
    assert "<script>" not in http.get("/docs/", params={"q": '"><script>'}).text
    assert http.get("/docs/absent").status_code == 404


def test_the_proxy_lends_its_token_only_to_its_own_page(server, http):
    session = converse(http, "Hello")
    with printed_url(
        "playground", "--url", f"{server.url}/support", "--bearer-token", TOKEN, "--session", session
    ) as url:
        origin, prefix = re.fullmatch(rf"(http://127.0.0.1:\d+)(/[\w-]+)/playground\?session={session}", url).groups()
        api = f"{origin}{prefix}/v1"
        assert "content-security-policy" in http.get(url).headers
        assert http.post(f"{api}/session", json={"message": "Hi"}, headers={"origin": origin}).json()["ok"]
        assert "Echo: Hello" in http.get(f"{api}/session/{session}/stream?until=idle").text
        for headers in ({"origin": "http://other.test"}, {"host": "other.test"}, {"sec-fetch-site": "same-site"}):
            assert http.get(f"{api}/sessions", headers=headers).status_code == 403
        assert http.get(f"{origin}/v1/sessions").status_code == 403
        assert http.get(f"{api}/%2e%2e/%2e%2e/v1/agents").status_code == 404


def test_docs_needs_no_project(http):
    with printed_url("docs") as url:
        assert "Quickstart" in http.get(url).text


@pytest.mark.parametrize(
    ("flag", "gone", "kept"), [("--no-playground", "/playground", "/docs"), ("--no-docs", "/docs", "/")]
)
def test_a_flag_removes_its_pages(tmp_path, model, http, flag, gone, kept):
    with serve(write_project(tmp_path / "bare", {"bot/instructions.md": "Help."}), flag, env=model.env) as served:
        assert http.get(served.url + gone).status_code == 404
        assert http.get(served.url + kept).status_code == 200
        assert (f"Playground: {served.url}/playground" in served.stderr) == (flag == "--no-docs")
        done = run("playground", "--url", served.url, "--print")
        if flag == "--no-docs":
            assert done.stdout == f"{served.url}/playground\n"
        else:
            assert done.returncode
            assert "has no playground" in done.stderr


def test_the_docs_example_finds_a_section(capsys):
    exec(block("hooks.md", "python", "bdk_playground"), {})
    assert capsys.readouterr().out.strip()


@pytest.mark.heavy
def test_a_wheel_built_from_the_sdist_holds_the_manual_and_the_libraries(tmp_path):
    shell(f"uv build plugins/playground --out-dir {tmp_path}", cwd=ROOT)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {"bdk_playground/_manual/playground.md", "bdk_playground/static/vendor/preact/LICENSE"} <= set(names)
