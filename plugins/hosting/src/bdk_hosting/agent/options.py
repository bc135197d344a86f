"""This pack's options on `bdk serve` and `bdk dev`, and on `bdk mcp oauth`."""

from bdk.cli.options import flag_option, value_option
from bdk_hosting.api import API_KEY, TEAM

ANONYMOUS_GITHUB = "allow-anonymous-cursor-github"

ACCOUNT = [API_KEY, TEAM]
SERVER = [
    flag_option("cursor-events", "Receive the events of each --repo through the control plane."),
    value_option("repo", "With --cursor-events, a repository as owner/name.", multiple=True),
    flag_option(ANONYMOUS_GITHUB, "Let anonymous callers use the account's GitHub credential. Needs a trusted proxy."),
    *ACCOUNT,
]
