import json

from junitparser import Error, Failure, JUnitXml, Skipped

from bdk.testing import ScriptedModel, run
from tests.evals.support import project, respond

CASES = """
@case(tags=["good"])
async def oslo(t):
    await t.send("Weather in Oslo")
    t.log("noted")
    t.succeeded()
@case
async def hostile(t):
    await t.send("<a>]]> \\x1b[31m \\uffff")
    t.check(t.reply, includes("bye"))
@case
async def broken(t): raise ValueError("\\x00\\ud800")
@case(tags=["good"])
async def middling(t): t.score("style", 0.4).at_least(0.5)
@case(skip="later")
async def later(t): ...
"""
CONFIG = """
from bdk_evals import Config

class Printer:
    def on_eval_complete(self, result): print("heard", result.id)
    async def on_run_complete(self, report): raise OSError("no dashboard")

config = Config(reporters=[Printer()])
"""


def test_init_scaffolds_an_eval_that_passes_with_no_key_and_tests_the_tool(tmp_path):
    assert run("init", "new", "--no-install", cwd=tmp_path).returncode == 0
    done = run("eval", "--json", cwd=tmp_path / "new")
    assert (done.returncode, done.json["passed"]) == (0, 1)
    assert "Using the model" not in done.stderr
    tool = tmp_path / "new/bot/tools/clock.py"
    tool.write_text(tool.read_text().replace("ZoneInfo(timezone)", "ZoneInfo('UTC')"))
    assert run("eval", cwd=tmp_path / "new").returncode == 1


def test_one_result_drives_every_report(tmp_path):
    root = project(tmp_path, CASES, {"evals/evals.config.py": CONFIG})
    with ScriptedModel(respond).serve() as server:
        files = ["--junit", "out/j.xml", "--out", "out/r.json", "--artifacts", "art"]
        done = run("eval", "--json", "--record", "--verbose", *files, cwd=root, env=server.env)
    report = done.json
    assert done.returncode == 1
    assert [report[key] for key in ("ok", "passed", "failed", "scored", "skipped")] == [False, 1, 2, 1, 1]
    assert (
        report == json.loads((root / "out/r.json").read_text()) == json.loads((root / "art/summary.json").read_text())
    )
    assert len((root / "art/results.jsonl").read_text().splitlines()) == 5
    trace = json.loads((root / "art/evals/a/oslo.json").read_text())["traces"]["a/oslo"]
    assert "action.result" in [event["type"] for event in trace]
    assert all(text in done.stderr for text in ("a/oslo: noted", "heard a/oslo", "no dashboard", "[5/5]"))
    assert "\x1b" not in done.stderr
    (suite,) = JUnitXml.fromfile(str(root / "out/j.xml"))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (5, 1, 1, 1)
    assert {case.name: [type(each) for each in case.result] for case in suite} == {
        "oslo": [],
        "middling": [],
        "hostile": [Failure],
        "broken": [Error],
        "later": [Skipped],
    }

    good = ["eval", "--tag", "good", "--replay", "--no-artifacts", "--skip-report", "--no-stream"]
    strict = run(*good, "--strict", cwd=root)
    assert (strict.returncode, strict.stderr) == (1, "")
    assert "style scored 0.40, below 0.5" in strict.stdout
    project(root, CASES.replace("0.4", "0.2"))
    worse = run(*good, "--baseline", "out/r.json", cwd=root)
    assert worse.returncode == 0
    assert "0 better, 1 worse, 0 new, 2 not run" in worse.stdout
    assert not (root / ".bdk/evals").exists()


def test_usage(tmp_path):
    root = project(tmp_path, CASES)
    assert run("eval", "--list", "--json", "--tag", "none", cwd=root).json == []
    for words in (
        ["--tag", "none"],
        ["--tag", "good", "--tag", "godo"],
        ["--out", "evals/a.eval.py/r"],
        ["--max-concurrency", "201"],
        ["status"],
    ):
        assert run("eval", *words, cwd=root).returncode == 2


def test_a_run_that_would_check_nothing_is_an_error(tmp_path):
    source = '@case(tags=["x"])\nasync def one(t): assert t\n@case\nasync def two(t): assert t'
    root = project(tmp_path, source)
    assert run("eval", "a/two", "--tag", "x", cwd=root).returncode == 2
    (root / "evals/a.eval.py").unlink()
    assert run("eval", cwd=root).returncode == 2


def test_a_session_becomes_a_case_that_repeats_no_action(tmp_path):
    root = project(tmp_path, CASES)
    with ScriptedModel(respond).serve() as server:
        first = run(
            "run", "--message", 'Weather in Oslo """\\', "--message", "Refund it", cwd=root, env=server.env
        ).json
        session = first["sessionId"]
        run("approve", session, first["approvals"][0]["callId"], cwd=root, env=server.env)
        (root / "refunded").unlink()
        assert run("eval", "add", "real/one", "--session", session, cwd=root).returncode == 0
        done = run("eval", "real", "--json", cwd=root, env=server.env)
    (result,) = done.json["results"]
    assert (result["verdict"], result["finalText"], len(result["assertions"])) == ("passed", "It is paid.", 6)
    assert not (root / "refunded").exists()


def test_artifacts_follow_the_state_root(tmp_path):
    root = project(tmp_path / "agent", "@case\nasync def one(t): assert t.iteration")
    report = run("eval", "--json", "--state-root", tmp_path / "state", cwd=root).json
    assert report["artifacts"].startswith(str(tmp_path / "state/evals"))
    assert not (root / ".bdk").exists()


LEAKY = """
@case(script=[call("get_weather", city=KEY), f"The key is {KEY}"])
async def leaks(t):
    await t.send(f"Use {KEY}")
    t.log(t.reply)
    t.check(t.reply, includes(KEY))
    t.used_no_tools()
    raise ValueError(KEY)
"""


def test_no_report_holds_a_secret_although_assertions_see_it(tmp_path):
    secret = "sk-very-secret-1"
    root = project(tmp_path, f"import os\nKEY = os.environ['SHOP_TOKEN']{LEAKY}", {".env": f"SHOP_TOKEN={secret}"})
    done = run("eval", "--verbose", "--artifacts", "art", "--junit", "art/j.xml", "--out", "art/r.json", cwd=root)
    written = [file.read_text() for file in (root / "art").rglob("*.*")]
    assert len(written) == 5
    assert all(secret not in text and "[redacted]" in text for text in [done.stdout, done.stderr, *written])
    (result,) = json.loads((root / "art/r.json").read_text())["results"]
    assert [each["passed"] for each in result["assertions"]] == [True, False]
