"""The slack commands, against the tests' workspace."""

from harness import bench
from timing import case
from wide_cases.projects import many_tools

from tests.slack.bench import PNG
from tests.slack.stand_in import TOKENS, Slack


@case("tools and Slack channels", 20, 200)
async def with_slack(timer, count):
    with bench() as (work, env), Slack() as slack:
        project = many_tools(work / "agent", count)
        (project / "icon.png").write_bytes(PNG)
        slack.channels |= {f"C{number}X": f"room-{number}" for number in range(count)}
        options = {"cwd": project, "env": env | slack.env | {"SLACK_CONFIG_TOKEN": TOKENS["config"]}, "runs": 2}
        timer.command("slack setup", remote=True, **options)
        timer.command("slack init", "--manual", "--no-prefix", **options)
        timer.command("slack manifest", **options)
        timer.command("slack create", **options)
        timer.command("slack doctor", "--channel", "#room-7", **options)
        timer.command("slack icon", "icon.png", remote=True, **options)
        timer.command("slack destroy", remote=True, **options | {"runs": 1})
