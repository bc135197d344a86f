import re
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from bdk.errors import UsageError
from bdk.text import shorten
from bdk_gitlab.commands.base import OnGitLab
from bdk_gitlab.forge import GitLab, GitLabApi
from bdk_gitlab.plugin import BASE_URL
from bdk_gitlab.signing import delivery_headers
from bdk_gitlab.synthesis import ACTIONS, STATUSES, Maker
from bdk_scm.commands.replay import ACTION, CONCLUSION, DEFAULT_COMMENT, Replay, Webhook

_SHORT = re.compile(r"([\w.-]+(?:/[\w.-]+)+)[!#]([0-9]{1,12})")
_URL = re.compile(r"(https?://[^/]+)/(.+?)(?:/-)?/merge_requests/([0-9]{1,12})(?:[/?#].*)?")


class ReplayGitLab(OnGitLab, Replay):
    """Post webhooks made from a merge request, or a saved payload, to a running server.

    It only reads from GitLab, but the agent that gets them acts as it would on real ones.
    """

    options = [*Replay.options, ACTION, CONCLUSION]
    supported = ["merge_request", "note", "pipeline", "push"]
    shaping = {"action": ["merge_request"], "comment": ["note"], "conclusion": ["pipeline"]}

    def headers(self, event: str, body: bytes, secret: str | None) -> dict[str, str]:
        name = "Job" if event == "build" else event.replace("_", " ").title()
        return {"X-Gitlab-Event": f"{name} Hook", **delivery_headers(body, secret)}

    def recognize(self, payload: Any, file_name: str) -> str | None:
        return kind if isinstance(kind := payload.get("object_kind"), str) else None

    async def synthesize(self, source: str, events: Sequence[str]) -> list[Webhook]:
        action, status = self.choice_option("action", ACTIONS), self.choice_option("conclusion", STATUSES)
        api = GitLabApi.from_environment()
        repo, number = _locate(source.strip(), api.site)
        async with aclosing(GitLab(api)) as gitlab:
            pull, project = await gitlab.pull_request(repo, number), await gitlab.call("GET", repo)
            commenter = await api.json("GET", "user") if api.token and "note" in events else pull.raw["author"]
        maker = Maker(pull, project)
        made = {
            "merge_request": maker.merge_request(action),
            "note": maker.note(self.option("comment") or DEFAULT_COMMENT, commenter),
            "pipeline": maker.pipeline(status),
            "push": maker.push(),
        }
        return [Webhook(event, made[event]) for event in events]


def _locate(source: str, site: str) -> tuple[str, int]:
    if short := _SHORT.fullmatch(source):
        return short[1], int(short[2])
    if not (found := _URL.fullmatch(source)):
        raise UsageError(f"'{shorten(source, 80)}' is not a merge request's URL, group/project!7, or a JSON file.")
    # The token is for the configured host, whatever a URL names.
    if not source.lower().startswith(f"{site.lower()}/"):
        raise UsageError(f"That merge request is not on {site}. Set {BASE_URL.name}={found[1]}/api/v4.")
    return source[len(site) + 1 : found.end(2)], int(found[3])
