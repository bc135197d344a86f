import json

import httpx

from bdk.testing import Gate, Reply, serve, write_project
from tests.server.support import AGENT, answer, eventually, failure, turn


def refuses_connections(url):
    try:
        httpx.get(f"{url}/v1/health")
    except httpx.TransportError:
        return True
    return False


def test_sigterm_finishes_the_turn_and_a_standby_takes_over(tmp_path, env, model):
    project = write_project(tmp_path, AGENT)
    model.add(Reply("Nearly there.", gate=(gate := Gate())))
    with (
        serve(project, env=env) as old,
        serve(project, env=env) as new,
        httpx.Client(base_url=old.url, timeout=60) as http,
    ):
        assert httpx.get(f"{new.url}/v1/health").json()["services"]["sample"]["state"] == "standby"
        session = http.post("/v1/session", json={"message": "Go"}).json()["sessionId"]
        gate.wait_reached()
        path = f"/v1/session/{session}/stream"
        with http.stream("GET", path) as forever, http.stream("GET", f"{path}?until=idle") as bounded:
            old.process.terminate()
            eventually(lambda: refuses_connections(old.url))
            gate.open()
            for stream in (bounded, forever):
                assert answer([json.loads(line) for line in stream.iter_lines() if line.strip()]) == "Nearly there."
        assert old.process.wait(60) == 0
        journal = project / ".bdk/journal"
        expected = [f"start {old.process.pid}", f"drain {old.process.pid}", f"start {new.process.pid}"]
        eventually(lambda: journal.read_text().splitlines() == expected)


def test_a_turn_that_outlasts_the_grace_period_goes_on_in_the_next_server(tmp_path, env, model):
    project = write_project(tmp_path, AGENT)
    model.add(Reply("Stuck.", gate=(gate := Gate())), "Unstuck.")
    with serve(project, "--grace", "0", "--allow-anonymous", env=env) as first:
        session = httpx.post(f"{first.url}/v1/session", json={"message": "Go"}).json()["sessionId"]
        assert failure(httpx.get(f"{first.url}/v1/logs")) == (403, "forbidden")
        gate.wait_reached()
    gate.open()
    assert first.process.returncode == 0
    with serve(project, env=env) as second:
        eventually(lambda: "Unstuck." in httpx.get(f"{second.url}/v1/session/{session}/events").text)


def test_dev_reloads_keeps_sessions_and_survives_a_broken_edit(tmp_path, env):
    project = write_project(tmp_path / "helper", AGENT)
    tool = "from bdk import tool\n\n@tool\ndef double(n: int) -> int:\n    'Twice n.'\n    return n * 2\n"
    with serve(project, "--dev", "--banner", env=env) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        assert "Save a file" in server.stderr
        session = turn(http)[0]["sessionId"]

        write_project(project, {"bot/instructions.md": "Be kind.", "bot/tools/double.py": tool})
        eventually(lambda: http.post("/v1/tools/double", json={"input": {"n": 2}}).json().get("result") == 4)
        eventually(lambda: answer(turn(http)).startswith("Be kind."))

        write_project(project, {"bot/tools/double.py": "def broken(:\n"})
        assert "double.py:1" in eventually(lambda: http.get("/v1/health").json().get("reloadError"))
        assert "double.py:1" in server.stderr
        assert http.post("/v1/tools/double", json={"input": {"n": 3}}).json()["result"] == 6

        write_project(project, {"bot/tools/double.py": tool, "bot/skills/a.md": "---\ndescription: A.\n---\nDo a."})
        eventually(lambda: "sample-skills" in http.get("/v1/sample/who").json()["routers"])
        write_project(project, {".env": "FLAVOUR=mint"})
        eventually(lambda: http.get("/v1/sample/who").json()["flavour"] == "mint")
        eventually(lambda: "reloadError" not in http.get("/v1/health").json())
        assert http.get(f"/v1/session/{session}/events").status_code == 200
        assert sum("is left out" in line for line in server.stderr.splitlines()) == 1


def test_a_projects_warning_is_logged_with_its_place(tmp_path, env):
    skill = {"bot/skills/one/SKILL.md": "---\nname: two\ndescription: A skill.\n---\nText.\n"}
    with serve(write_project(tmp_path, AGENT | skill), env=env) as server:
        entries = httpx.get(f"{server.url}/v1/logs").json()["entries"]
    [entry] = [entry for entry in entries if entry["message"].startswith("bot/skills/one/SKILL.md:2: ")]
    assert (entry["level"], "warning" in entry["message"]) == ("warning", False)
