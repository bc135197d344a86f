"""The shell's own commands, beside many third parties' packs."""

from harness import bench
from timing import case

from bdk.testing import write_project

PACK = """
from bdk.plugin import CommandSpec, Setting, hookimpl

@hookimpl
def bdk_commands():
    return [CommandSpec(f"pack{0} do{{n}}", "Do it.", "bdk.cli.commands.version:ShowVersion") for n in range(10)]

@hookimpl
def bdk_settings():
    return [Setting("BDK_PACK_{0}")]
"""
LINES = ("--help", "--describe", "help run", "version --json", "plugins", "completions bash", "doctor", "__complete pa")


@case("more packs of ten commands", 20, 200)
async def with_packs(timer, count):
    with bench() as (work, env):
        for number in range(count):
            files = {
                f"pack{number}.py": PACK.format(number),
                f"pack{number}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: pack{number}\nVersion: 1\n",
                f"pack{number}-1.dist-info/entry_points.txt": f"[bdk]\npack{number} = pack{number}\n",
            }
            write_project(work / "site", files)
        env |= {"PYTHONPATH": str(work / "site"), "BDK_MODEL": "openai/gpt-5"}
        for line in LINES:
            timer.command(line, runs=2, cwd=work / "agent", env=env)
