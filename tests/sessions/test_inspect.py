import json

from tests.sessions.test_routes import settle, start


def test_a_session_is_shown_saved_costed_and_not_deleted_beside_an_unknown_one(served, http, tmp_path):
    session_id = served.bdk("session", "--message", "The weather in Lima?", "--json").json["sessionId"]
    events = settle(http, f"/v1/session/{session_id}")
    assert "← get_weather: Sunny in Lima" in served.bdk("session", session_id).stdout
    assert served.bdk("session", session_id, "--events").json == {"sessionId": session_id, "events": events}
    served.bdk("session", session_id, "--out", tmp_path / "out.ndjson")
    assert [json.loads(line) for line in (tmp_path / "out.ndjson").read_text().splitlines()] == events
    assert served.bdk("cost", session_id).stdout.splitlines()[-1].split() == ["Total", "20", "10", "0", "0", "unpriced"]

    assert served.bdk("sessions", "delete", session_id, "ses_unknown").returncode == 1
    assert http.get(f"/v1/session/{session_id}").status_code == 200


def test_a_cut_list_says_so(served, http):
    for number in range(3):
        settle(http, start(http, "Hello", title=f"listed {number}")[0])
    done = served.bdk("sessions", "--search", "listed", "--limit", "2", "--json")
    assert [session["title"] for session in done.json["sessions"]] == ["listed 2", "listed 1"]
    assert "--all" in done.stderr


def test_logs_are_ndjson(served, http):
    http.post("/v1/tools/get_weather", json={"input": {"city": "Quito"}})
    entries = map(json.loads, served.bdk("logs", "--once", "--json").stdout.splitlines())
    assert "Asked about Quito" in [entry["message"] for entry in entries]


def test_the_total_cost_covers_the_sessions_that_are_not_listed(served, http):
    for _ in range(2):
        settle(http, start(http, "Hello")[0])
    every = http.get("/v1/sessions", params={"limit": 1000}).json()["sessions"]
    done = served.bdk("cost", "--limit", "1")
    _, row, total = done.stdout.splitlines()
    assert row.split()[0] == every[0]["sessionId"]
    tokens = sum(session["usage"]["inputTokens"] for session in every)
    assert total.split()[:5] == ["Total", "of", "all", str(len(every)), str(tokens)]
    assert "--all" in done.stderr
