"""A third party's pack."""

from bdk.plugin import CommandSpec, GroupSpec, OptionsSpec, TargetSpec, hookimpl
from bdk.settings import Setting

COMMANDS = {
    "echo": "Echo",
    "echo status": "Status",
    "chirp post": "Echo",
    "chirp auth login": "Echo",
    "touch": "Touch",
    "numbers": "Numbers",
    "shape": "Shape",
    "flood": "Flood",
    "wait": "Wait",
    "raise": "Raise",
    "quiz": "Quiz",
    "own": "Own",
    "reach": "Reach",
    "reach-far": "ReachFar",
    "whereami": "WhereAmI",
}


@hookimpl
def bdk_groups():
    return [GroupSpec("chirp", "Make noise.")]


@hookimpl
def bdk_commands():
    return [CommandSpec(name, f"The {name} {{command}}.", f"sample_commands:{kind}") for name, kind in COMMANDS.items()]


@hookimpl
def bdk_options():
    return [OptionsSpec("extra", "echo", "sample_commands:EXTRA")]


@hookimpl
def bdk_targets():
    return [
        TargetSpec("near", "sample_commands:open_target", "sample_commands:NEAR"),
        TargetSpec("moon", "sample_commands:open_target", "sample_commands:MOON", "moon"),
        TargetSpec("mars", "sample_commands:open_target", "sample_commands:MARS", "mars"),
    ]


@hookimpl
def bdk_settings():
    return [
        Setting("BDK_SAMPLE_TOKEN", aliases=("OLD_SAMPLE_TOKEN",), secret=True),
        Setting("BDK_SAMPLE_URL", default="http://localhost"),
    ]
