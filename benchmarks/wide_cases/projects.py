"""Projects with many tools, folders of many agents, large Automations, and the commands that write projects."""

import json

from harness import bench
from timing import case

from bdk.testing import write_project

TOOL = '''
from bdk import tool

@tool(effect="read")
def tool_{0}(city: str, days: int = 1, units: list[str] | None = None) -> str:
    """Look something up."""
    return city
'''


def many_tools(folder, count):
    return write_project(folder, {f"bot/tools/t{number}.py": TOOL.format(number) for number in range(count)})


def many_agents(folder, count):
    for number in range(count):
        write_project(folder / f"agent{number}", {"bot/instructions.md": "Hi.", "bot/tools/t.py": TOOL.format(number)})
    return folder


@case("tools", 20, 200)
async def with_tools(timer, count):
    with bench() as (work, env):
        agent = many_tools(work / "agent", count)
        for name in ("validate", "info", "manifest", "doctor"):
            timer.command(name, "--dir", agent, env=env)
        home = {"env": env | {"HOME": str(work), "BDK_CONFIG_DIR": str(work / "config")}, "cwd": work, "runs": 1}
        timer.command("init", agent, "--template", "agentic-owners", "--no-install", **home)
        timer.command("install-skills", **home)
        timer.command("plugins new", "acme", **home)
        # The rest of their time is the installer's.
        timer.command("plugins install --dry-run", "./bdk-acme", **home)
        timer.command("plugins uninstall --dry-run", "cluster", **home)
        timer.command("update --dry-run", **home)


@case("agents", 5, 50)
async def with_agents(timer, count):
    with bench() as (work, env):
        fleet = many_agents(work / "fleet", count)
        for name in ("validate", "info"):
            timer.command(name, "--dir", fleet, env=env)


@case("triggers and actions of each kind", 200, 2000)
async def with_triggers(timer, count):
    triggers = [
        trigger
        for number in range(count)
        for trigger in (
            {"cron": {"cron": f"{number % 60} 9 * * *"}},
            {"git": {"pullRequest": {"repos": [f"acme/repo{number}"]}}},
            {"slackTrigger": {"channel": f"C{number}"}},
        )
    ]
    actions = [{"mcp": {"server": {"name": f"A server with a long name, number {number}"}}} for number in range(count)]
    workflow = {
        "prompts": [{"prompt": "Work on @[this](action:1). " * count}],
        "triggers": triggers,
        "actions": actions,
    }
    with bench() as (work, env):
        write_project(work, {"export.json": json.dumps({"name": "Large", "workflow": workflow})})
        timer.command("convert-automation", "export.json", "--no-install", cwd=work, env=env, runs=1)
