"""The page of limits agrees with the code."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from bdk import Agent
from bdk.channels import Caps
from bdk_hosting.running.limits import Limits
from bdk_models.transport import Timeouts
from bdk_runtime.workspace import Sandbox

DOCS = Path(__file__).parents[2] / "docs"
UNITS = {"MB": 10**6, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "days": 86_400}
AGENT, TIMEOUTS = Agent(), Timeouts.read({})
ROWS = {
    "Steps in a turn": [AGENT.max_steps],
    "The same call": [AGENT.max_repeated_calls],
    "Cost of a turn": [] if AGENT.max_cost_usd is None else [AGENT.max_cost_usd],
    "Tool output": [AGENT.max_tool_output_chars],
    "History": [AGENT.compact_at_tokens],
    "Turns running": [AGENT.max_running_turns, AGENT.max_queued_turns],
    "A [tool]": ["bdk.tools:DEFAULT_TIMEOUT"],
    "A [hook]": ["bdk_runtime.hooks:TIMEOUT_SECONDS"],
    "Plain": ["bdk.threads:MAX_THREADS"],
    "Nesting": ["bdk_runtime.loading.slots:MAX_SUBAGENT_DEPTH"],
    "A model's silence": [TIMEOUTS.idle, TIMEOUTS.total],
    "A model's stream": ["bdk_models.transport:MAX_STREAM_BYTES"],
    "A message": ["bdk.sessions:MAX_MESSAGE_CHARS"],
    "An [image from a tool]": [
        "bdk_runtime.turns.images:MAX_IMAGE_BYTES",
        *(f"bdk_runtime.sessions.history:{name}" for name in ("MAX_IMAGES", "MAX_IMAGES_BYTES")),
    ],
    "Its images": [*["bdk.sessions:MAX_ATTACHED_BYTES"] * 2, "bdk.sessions:MAX_WORKSPACE_FILES"],
    "Messages waiting": ["bdk.sessions:MAX_WAITING_MESSAGES"],
    "A request's body": ["bdk_server.web.gateway:MAX_BODY_BYTES", "bdk_server.web.running:MAX_HEAD_BYTES"],
    "A [forge's answer]": ["bdk_scm.api:MAX_RESPONSE_BYTES", "bdk_scm.api:MAX_PAGES"],
    "A page": ["bdk.sessions:MAX_PAGE"],
    "Time to read": ["bdk_server.web.running:STALL_SECONDS"],
    "Silence before": ["bdk_server.web.running:KEEP_ALIVE_SECONDS"],
    "Time for turns": ["bdk_server.commands:DEFAULT_GRACE_SECONDS"],
    "A webhook's": ["bdk.channels.web:MAX_BODY_BYTES"],
    "Messages a day": [Caps().per_conversation, Caps().per_day],
    "Memory of": ["bdk_runtime.channels.inbox:SEEN_SECONDS"],
    "Attempts": ["bdk_runtime.channels.lanes:MAX_ATTEMPTS"],
    "A post": ["bdk.channels.outbound:MAX_POST_CHARS"],
    "Files in": ["bdk_slack.attachments:MAX_FILES"],
    "Findings": ["bdk_scm.findings:MAX_FINDINGS"],
    "Pending": ["bdk_runtime.timers.reminders:MAX_PENDING", "bdk_runtime.timers.tools:MAX_PENDING"],
    "A key": [f"bdk_runtime.data.shelf:MAX_{name}_BYTES" for name in ("KEY", "VALUE", "FILE")],
    "A note": ["bdk_runtime.data.memory:MAX_NOTE_CHARS"],
    "A [project's]": [
        "bdk_runtime.loading.files:MAX_TEXT_BYTES",
        "bdk_runtime.loading.frontmatter:MAX_FRONT_MATTER_CHARS",
    ],
    "Output of": ["bdk_runtime.workspace.access:MAX_OUTPUT_CHARS"],
    "A file to": ["bdk_runtime.workspace.editing:MAX_EDIT_BYTES"],
    "A shell command's time": [Sandbox().timeout],
    "A shell command's output": [f"bdk_runtime.workspace.shell:MAX_{name}_BYTES" for name in ("PRINTED", "FILE")],
    "An [eval]": ["bdk_evals.tables:MAX_TABLE_BYTES", "bdk_evals.cases:MAX_REPEATS", "bdk_evals.cases:MAX_CONCURRENCY"],
    "An [MCP]": ["bdk_mcp.connections.live:MAX_TOOLS", "bdk_mcp.lines:MAX_MESSAGE_BYTES"],
    "A [deployment's]": [
        "bdk_hosting.rules:MAX_SECRETS",
        "bdk_hosting.rules:MAX_DOMAINS",
        Limits().memory_mib * 2**20,
        Limits().processes,
    ],
    "A [diagnostics]": ["bdk_diagnostics.bounds:MAX_ANSWER_BYTES"],
}


def test_each_limit_is_the_codes():
    stated = {}
    for what, limit in re.findall(r"^\| (?!What )(.*?) \| (.*?) \|", (DOCS / "limits.md").read_text(), re.MULTILINE):
        numbers = re.findall(r"(\d[\d,]*(?:\.\d+)?) ?(\w*)", limit)
        row = next((start for start in ROWS if what.startswith(start)), what)
        stated[row] = [float(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in numbers]
    assert stated == {
        row: [resolve_name(each) if isinstance(each, str) else each for each in values] for row, values in ROWS.items()
    }


@pytest.mark.parametrize("page", ["limits.md", "security.md"])
def test_each_link_leads_to_a_heading(page):
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)#?([\w-]*)\)", (DOCS / page).read_text()):
        headings = re.findall(r"^#+ (.*)", (DOCS / target).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)], target


def test_no_link_leads_to_a_file_that_the_manual_does_not_bundle():
    assert [page.name for page in DOCS.glob("*.md") if "](../" in page.read_text()] == []
