"""Projects with many tools, and folders of many agents."""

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
        for name in ("validate", "info"):
            timer.command(name, "--dir", agent, env=env)


@case("agents", 5, 50)
async def with_agents(timer, count):
    with bench() as (work, env):
        fleet = many_agents(work / "fleet", count)
        for name in ("validate", "info"):
            timer.command(name, "--dir", fleet, env=env)
