"""The page of limits agrees with the code."""

import re
from pkgutil import resolve_name
from unittest.mock import ANY

from bdk import Agent
from bdk.channels import Caps
from bdk.models import Timeouts
from bdk_hosting.running.limits import Limits
from bdk_runtime.workspace import Sandbox
from tests import manual

UNITS = {"MB": 10**6, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
UNITS |= {"minutes": 60, "days": 86_400, "years": 366 * 86_400}
AGENT, TIMEOUTS = Agent(), Timeouts.read({})
# Each row's first cell, up to a colon, and the numbers in its second. ANY stands for one that no constant holds.
ROWS = {
    "`max_steps`": [AGENT.max_steps],
    "`max_repeated_calls`": [AGENT.max_repeated_calls],
    "`max_cost_usd`": [*filter(None, [AGENT.max_cost_usd])],
    "`max_tool_output_chars`": [AGENT.max_tool_output_chars],
    "`compact_at_tokens`": [AGENT.compact_at_tokens],
    "`max_running_turns`": [AGENT.max_running_turns],
    "`max_queued_turns`": [AGENT.max_queued_turns],
    "Time with no output": [TIMEOUTS.idle],
    "Time for one reply": [TIMEOUTS.total],
    "Time to connect; for the token counts after a reply": [
        "bdk_models.transport:CONNECT_SECONDS",
        "bdk_models.transport:USAGE_SECONDS",
    ],
    "A reply's stream": ["bdk_models.transport:MAX_STREAM_BYTES"],
    "A tool call": ["bdk.tools:DEFAULT_TIMEOUT"],
    "A hook call": ["bdk_runtime.hooks:TIMEOUT_SECONDS"],
    "Plain (not async) functions at once": ["bdk.threads:MAX_THREADS"],
    "Nesting of arguments and results": ["bdk_runtime.context:MAX_NESTING"],
    "An image from a tool": ["bdk_runtime.turns.images:MAX_IMAGE_BYTES"],
    "Such images in one request": [
        "bdk_runtime.sessions.history:MAX_IMAGES",
        "bdk_runtime.sessions.history:MAX_IMAGES_BYTES",
    ],
    "Nesting of subagents": ["bdk_runtime.loading.slots:MAX_SUBAGENT_DEPTH"],
    "A project's or a skill's text file": ["bdk_runtime.loading.files:MAX_TEXT_BYTES"],
    "Front matter": ["bdk_runtime.loading.frontmatter:MAX_FRONT_MATTER_CHARS"],
    "A skill's name": [ANY],
    "A skill's description": ["bdk_runtime.skills:MAX_DESCRIPTION_CHARS"],
    "A skill's files that are listed": ["bdk_runtime.skills:MAX_LISTED_FILES"],
    "Output of a file tool": ["bdk_runtime.workspace.access:MAX_OUTPUT_CHARS"],
    "A file to `edit`": ["bdk_runtime.workspace.editing:MAX_EDIT_BYTES"],
    "Depth of folders": ["bdk_runtime.workspace.confined:MAX_DEPTH"],
    "`glob` and `grep`": ["bdk_runtime.workspace.search:SECONDS", "bdk_runtime.workspace.search:MAX_PATTERN_CHARS"],
    "A line that `grep` shows": ["bdk_runtime.workspace.search:SHOWN_CHARS"],
    "A shell command's length": ["bdk_runtime.workspace.shell:MAX_COMMAND_BYTES"],
    "A shell command's time": [Sandbox().timeout],
    "A shell command's output": ["bdk_runtime.workspace.shell:MAX_PRINTED_BYTES"],
    "A file that a command writes": ["bdk_runtime.workspace.shell:MAX_FILE_BYTES"],
    "A key, path, kind or title": ["bdk_runtime.data.shelf:MAX_KEY_BYTES"],
    "A value, or an artifact's `data`": ["bdk_runtime.data.shelf:MAX_VALUE_BYTES"],
    "A file, or an artifact's `content`": ["bdk_runtime.data.shelf:MAX_FILE_BYTES"],
    "A note in memory": ["bdk_runtime.data.memory:MAX_NOTE_CHARS"],
    "The `limit` of a store's list": ["bdk_runtime.data.shelf:MAX_LIMIT"],
    "A message": ["bdk.sessions:MAX_MESSAGE_CHARS"],
    "Its images": ["bdk.sessions:MAX_ATTACHED_BYTES"],
    "Its files": ["bdk.sessions:MAX_ATTACHED_BYTES", "bdk.sessions:MAX_WORKSPACE_FILES"],
    "Messages waiting in a session": ["bdk.sessions:MAX_WAITING_MESSAGES"],
    "A request's body": ["bdk_server.web.gateway:MAX_BODY_BYTES"],
    "Its URL and headers": ["bdk_server.web.running:MAX_HEAD_BYTES"],
    "`Idempotency-Key`": ["bdk_sessions.routes.sessions:_MAX_KEY_CHARS"],
    "Nesting of a direct call's `input`": ["bdk_sessions.routes.inputs:MAX_NESTING"],
    "A page of a list": ["bdk.sessions:MAX_PAGE"],
    "Time to read more of an answer": ["bdk_server.web.running:STALL_SECONDS"],
    "Silence before or within a request": ["bdk_server.web.running:KEEP_ALIVE_SECONDS"],
    "Time for turns at shutdown": ["bdk_server.commands:DEFAULT_GRACE_SECONDS"],
    "A webhook's body": ["bdk.channels.web:MAX_BODY_BYTES"],
    "Messages a day": [Caps().per_conversation, Caps().per_day],
    "A conversation's key": ["bdk.channels.inbound:MAX_CONVERSATION_CHARS"],
    "Memory of duplicates": ["bdk_runtime.channels.inbox:SEEN_SECONDS"],
    "Attempts at an item; at one that is rate-limited": [
        "bdk_runtime.channels.lanes:MAX_ATTEMPTS",
        "bdk_runtime.channels.lanes:MAX_RATE_LIMITS",
    ],
    "A post from code": ["bdk.channels.outbound:MAX_POST_CHARS"],
    "Files read from a Slack message": ["bdk_slack.attachments:MAX_FILES", "bdk.sessions:MAX_ATTACHED_BYTES"],
    "A reply in Slack": ["bdk_slack.text:MAX_CHARS"],
    "A comment on GitHub; GitLab; Bitbucket": [
        "bdk_github.forge:GitHub.max_chars",
        "bdk_gitlab.forge:GitLab.max_chars",
        "bdk_bitbucket.forge:Bitbucket.max_chars",
    ],
    "Findings in a review": ["bdk_scm.findings:MAX_FINDINGS"],
    "A forge's answer; pages of its list": ["bdk_scm.api:MAX_RESPONSE_BYTES", "bdk_scm.api:MAX_PAGES"],
    "A handler's time": ["bdk_runtime.timers.handlers:TIMEOUT"],
    "Pending reminders in a session; the model's": [
        "bdk_runtime.timers.reminders:MAX_PENDING",
        "bdk_runtime.timers.tools:MAX_PENDING",
    ],
    "The shortest `every`; the model's": [
        "bdk_runtime.timers.reminders:MIN_EVERY",
        "bdk_runtime.timers.tools:MIN_EVERY",
    ],
    "Wakes by the model's reminders": ["bdk_runtime.timers.wakes:MAX_MODEL_WAKES"],
    "The furthest first firing": ["bdk_runtime.timers.reminders:MAX_AHEAD"],
    "A reminder's prompt, name and args": ["bdk_runtime.timers.reminders:MAX_BYTES"],
    "A table": ["bdk_evals.tables:MAX_TABLE_BYTES"],
    "Repeats of a case; runs at once": ["bdk_evals.cases:MAX_REPEATS", "bdk_evals.cases:MAX_CONCURRENCY"],
    "The longest timeout": ["bdk_evals.results:MAX_TIMEOUT_MS"],
    "Batches at once on a server": ["bdk_evals.batches:MAX_RUNNING"],
    "An MCP server's tools": ["bdk_mcp.connections.live:MAX_TOOLS"],
    "An MCP message to bdk's server, or streamed from another": ["bdk_mcp.lines:MAX_MESSAGE_BYTES"],
    "Open requests in `bdk mcp`": ["bdk_mcp.relay:MAX_IN_FLIGHT"],
    "Hops between peers": ["bdk_mcp.peers:MAX_HOPS"],
    "A diagnostics answer": ["bdk_diagnostics.bounds:MAX_ANSWER_BYTES"],
    "A diagnostics request; its time": ["bdk_diagnostics.ipc:MAX_LINE_BYTES", "bdk_diagnostics.ipc:OPERATION_SECONDS"],
    "A request over a bridge; those open at once": [
        "bdk_acp.bridge.frames:MAX_REQUEST_BYTES",
        "bdk_acp.bridge.frames:MAX_EXCHANGES",
    ],
    "The wait for an offline bridge": ["bdk_acp.bridge.routes:RETURN_SECONDS"],
    "A user's bridges": ["bdk_acp.bridge.routes:MAX_BRIDGES"],
    "A user's unused bridge tokens": ["bdk_acp.bridge.tokens:MAX_UNUSED"],
    "Steps in a bridge's turn": ["bdk_acp.bridge.local_agent:MAX_STEPS"],
    "Memory; processes and threads": [Limits().memory_mib * 2**20, Limits().processes],
    "Secrets; each one": ["bdk_hosting.rules:MAX_SECRETS", "bdk_hosting.rules:MAX_SECRET_BYTES"],
    "Egress domains": ["bdk_hosting.rules:MAX_DOMAINS"],
    "Outgoing connections at once": ["bdk_hosting.running.egress:MAX_CONNECTIONS"],
    "Event repositories": ["bdk_hosting.rules:MAX_EVENT_REPOS"],
    "A relayed event": ["bdk.channels.web:MAX_BODY_BYTES", "bdk_hosting.plane.events:KEPT_SECONDS"],
    "A team's deployments": ["bdk_hosting.plane.fleet:MAX_DEPLOYMENTS"],
    "A team's git credentials, or MCP connections": ["bdk_hosting.plane.team_account:MAX_ENTRIES"],
    "Releases to roll back to": ["bdk_hosting.plane.supervisor:KEPT_RELEASES"],
    "Builds at once": ["bdk_hosting.running.build:MAX_BUILDS"],
    "Time to fetch; to install": [
        "bdk_hosting.running.build:FETCH_SECONDS",
        "bdk_hosting.running.build:INSTALL_SECONDS",
    ],
    "Time to validate, or to start": ["bdk_hosting.running.instance:START_SECONDS"],
    "An old release's requests, then its turns": ["bdk_hosting.running.instance:GRACE_SECONDS"],
    "Connections to PostgreSQL": ["bdk_cluster.postgres.database:CONNECTIONS"],
    "Blocking the event loop": [ANY],
    "A workspace file": ["bdk_runtime.workspace.mirror:MAX_FILE_BYTES"],
    "A record's key": [ANY],
}


def test_each_limit_is_the_codes():
    text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", manual.page("limits.md"))
    stated = {}
    for what, limit in re.findall(r"^\| (?!What )(.*?) \| (.*?) \|", text, re.MULTILINE):
        numbers = re.findall(r"(\d[\d,]*(?:\.\d+)?) ?(\w*)", limit)
        stated[what.split(": ")[0]] = [float(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in numbers]
    assert stated == {
        row: [resolve_name(each) if isinstance(each, str) else each for each in values] for row, values in ROWS.items()
    }
