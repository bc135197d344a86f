import re
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Any
from uuid import uuid4

from bdk.cli.options import value_option
from bdk.errors import ForbiddenError, InvalidError, UsageError
from bdk.text import shorten
from bdk_github import gh
from bdk_github.api import GitHubApi
from bdk_github.commands.base import OnGitHub, webhook_headers
from bdk_github.forge import GitHub
from bdk_github.plugin import BASE_URL
from bdk_github.synthesis import COMMENT_ACTIONS, CONCLUSIONS, PULL_ACTIONS, Maker
from bdk_scm.commands.replay import ACTION, CONCLUSION, DEFAULT_COMMENT, Replay, Webhook

_COMMENTS = ("issue_comment", "pull_request_review_comment")
_CHECKS = ("check_run", "check_suite", "workflow_run", "status")
_ACTIONS: dict[str, Sequence[str]] = {
    "pull_request": PULL_ACTIONS,
    **dict.fromkeys(_COMMENTS, COMMENT_ACTIONS),
    **dict.fromkeys(_CHECKS, ("completed",)),
}
_STATUS_STATES = ("success", "failure", "pending", "error")
_SOURCE = re.compile(r"(?:https?://([^/]+)/)?([\w.-]+/[\w.-]+)(?:#|/pull/)([0-9]{1,12})(?:[/?#].*)?")
_TELLTALES = [
    ("ping", "zen"),
    ("pull_request_review_comment", "comment pull_request"),
    ("pull_request_review", "review pull_request"),
    ("pull_request_review_thread", "thread pull_request"),
    ("pull_request", "pull_request"),
    ("issue_comment", "comment issue"),
    ("issues", "issue"),
    *((name, name) for name in _CHECKS[:3]),
    ("status", "sha state context"),
    ("push", "ref before after"),
]


class ReplayGitHub(OnGitHub, Replay):
    """Post webhooks made from a pull request, or a saved payload, to a running server.

    It only reads from GitHub, but the agent that gets them acts as it would on real ones.
    """

    options = [*Replay.options, ACTION, CONCLUSION, value_option("context", "The name of the check or status.")]
    supported = list(_ACTIONS)
    shaping = {"action": supported[:-1], "comment": _COMMENTS, "conclusion": _CHECKS, "context": _CHECKS}

    def headers(self, event: str, body: bytes, secret: str | None) -> dict[str, str]:
        return webhook_headers(event, str(uuid4()), body, secret)

    def recognize(self, payload: Any, file_name: str) -> str | None:
        return next((event for event, keys in _TELLTALES if payload.keys() >= set(keys.split())), None)

    async def synthesize(self, source: str, events: Sequence[str]) -> list[Webhook]:
        repo, number = _locate(source)
        actions = self._actions(events)
        conclusion = self.choice_option("conclusion", _STATUS_STATES if [*events] == ["status"] else CONCLUSIONS)
        api = GitHubApi.from_environment()
        if not api.token and not api.app and api.base.scheme == "https":
            api.token = (await gh.run("gh", "auth", "token", "--hostname", gh.host())).output or None
        async with aclosing(GitHub(api)) as github:
            pull = await github.call("GET", repo, f"/pulls/{number}")
            facts = await _facts(github, repo, pull, events)
        facts |= {"comment": self.option("comment") or DEFAULT_COMMENT, "context": self.option("context") or "ci"}
        webhooks = []
        for event in events:
            ending = _status_state(conclusion) if event == "status" else conclusion
            webhooks.append(Webhook(event, Maker(pull=pull, conclusion=ending, **facts).make(event, actions[event])))
        return webhooks

    def _actions(self, events: Sequence[str]) -> dict[str, str]:
        """`--action` goes to the events that have it, and the others get their first."""
        given = self.option("action")
        known = list(dict.fromkeys(name for event in events if event != "status" for name in _ACTIONS[event]))
        if known:
            given = self.choice_option("action", known) if given else None
        return {event: given if given in _ACTIONS[event] else _ACTIONS[event][0] for event in events}


def _locate(source: str) -> tuple[str, int]:
    if not (found := _SOURCE.fullmatch(source.strip())):
        raise UsageError(f"'{shorten(source, 80)}' is not a pull request's URL, owner/name#7, or a JSON file.")
    host = (found[1] or "github.com").lower().removeprefix("www.")
    # The token is for the configured host, whatever a URL names.
    if host not in ("github.com", gh.host().lower()):
        raise UsageError(f"That pull request is on {host}. Set {BASE_URL.name}=https://{host}/api/v3.")
    return found[2], int(found[3])


def _status_state(conclusion: str) -> str:
    return (
        conclusion if conclusion in _STATUS_STATES else "success" if conclusion in ("neutral", "skipped") else "error"
    )


async def _facts(github: GitHub, repo: str, pull: Any, events: Sequence[str]) -> dict[str, Any]:
    """What these events need beside the pull request. A comment comes from whoever runs the command."""
    facts = {"commenter": pull["user"]}
    if github.api.token and not github.api.app and set(events) & set(_COMMENTS):
        with suppress(ForbiddenError):
            me = await github.api.json("GET", "user")
            facts["commenter"] = {key: me[key] for key in pull["user"] if key in me}
    if set(events) & set(_CHECKS[1:]):
        facts["commit"] = await github.call("GET", repo, f"/commits/{pull['head']['sha']}")
    if "pull_request_review_comment" in events:
        files = await github.call("GET", repo, f"/pulls/{pull['number']}/files", params={"per_page": 100})
        facts["file"] = next((file for file in files if file.get("patch")), None)
        if facts["file"] is None:
            raise InvalidError("The pull request has no changed line for a pull_request_review_comment to be on.")
    return facts
