"""The operations as MCP tools: confined, confirmed, disclosed and audited."""

import json
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Any, BinaryIO

from attrs import frozen, make_class
from mcp import MCPError, types

from bdk.errors import ForbiddenError, InvalidError, describe
from bdk.schema import wire_schema_of
from bdk.wire import to_json
from bdk_bitbucket.catalogue import Operation, apply, shown, take
from bdk_bitbucket.forge import Bitbucket, split_repo
from bdk_mcp.serving import Request, ServedTool
from bdk_scm.text import defuse

DISCLOSURE = "_An AI agent wrote this._"
ASKING = ("pr_merge", "pr_review", "pr_decline", "build_set", "tag_create", "tag_delete")
_PUBLISHING = ("pr_create", "pr_comment", "pr_update")
_CANNOT_ASK = -32021


@frozen
class Policy:
    bb: Bitbucket
    project: str | None
    repo: str | None
    disclose: bool
    confirm: Collection[str]
    """The tools whose calls the person must agree to."""
    audit: BinaryIO | None

    def tools(self, names: list[str], *, writes: bool) -> list[ServedTool]:
        allowed = (Operation(name) for name in names if self.disclose or name not in _PUBLISHING)
        return [self._tool(each) for each in allowed if writes or not each.writes]

    def _tool(self, operation: Operation) -> ServedTool:
        properties, result = dict(operation.properties), operation.result
        if operation.lists:
            properties["limit"] = {"type": "integer", "minimum": 1, "maximum": 1000, "default": 25}
            result = make_class("Listing", ["items", "limit_reached"])
            result.__annotations__ = {"items": list[operation.result], "limit_reached": bool}  # type: ignore[name-defined]
        required = [key for key in operation.required if key != "repo" or not self.repo]
        return ServedTool(
            name=operation.name,
            description=operation.summary,
            run=partial(self._call, operation),
            input_schema={**operation.signature.schema, "properties": properties, "required": required},
            output_schema={"type": "object", **wire_schema_of(result, complete=True)},
            effect="write" if operation.writes else "read",
        )

    async def _call(self, operation: Operation, arguments: dict[str, Any], request: Request) -> object:
        outcome = "cancelled"
        try:
            result = await self._run(operation, dict(arguments), request)
            outcome = "asked" if isinstance(result, types.InputRequiredResult) else "ok"
        except Exception as error:
            outcome = describe(error)
            raise
        finally:
            if self.audit:
                line = {"at": datetime.now(UTC).isoformat(), "tool": operation.name, "arguments": arguments}
                self.audit.write(json.dumps(line | {"outcome": outcome}).encode() + b"\n")
        return result

    async def _run(self, operation: Operation, given: dict[str, Any], request: Request) -> object:
        limit = given.pop("limit", 25)
        if operation.name == "repo_list" and self.repo:
            return {"items": [to_json(await self.bb.repository(self.repo))], "limitReached": False}
        self._confine(operation, given)
        # Models fill in what they mean to leave alone, and that must not wipe a description.
        if operation.name != "pr_create" and (body := given.get("body")) is not None and not body.strip():
            raise InvalidError("The body needs some text. To keep a description, leave it out.")
        if given.get("body") or operation.name == "pr_create":
            text = given.get("body", "").rstrip().removesuffix(DISCLOSURE).rstrip()  # An edit may have kept it.
            given["body"] = f"{defuse(text, self.bb)}\n\n{DISCLOSURE}".lstrip("\n")
        started = await operation.start(self.bb, given)
        if operation.lists:
            items, more = await take(started, limit)
            return {"items": to_json(items), "limitReached": more}
        if operation.name in self.confirm and (asking := await _ask(f"{started.summary}?", request)):
            return asking
        return to_json(await apply(started) if operation.writes else shown(started))

    def _confine(self, operation: Operation, given: dict[str, Any]) -> None:
        key = "repo" if "repo" in operation.properties else "project"
        named = given[key] = given.get(key) or (self.repo if key == "repo" else self.project) or ""
        if key == "repo":
            split_repo(named)
        allowed, aimed = (self.repo, named) if self.repo else (self.project, named.partition("/")[0])
        if allowed and aimed.lower() != allowed.lower():
            raise ForbiddenError(f"This server is confined to {allowed}.")


async def _ask(question: str, request: Request) -> types.InputRequiredResult | None:
    """`None` once the person has agreed to this very question, which for a merge names the head."""
    capabilities = request.session.client_capabilities
    if not (capabilities and capabilities.elicitation):
        needed: dict[str, Any] = {"requiredCapabilities": {"elicitation": {}}}
        raise MCPError(
            _CANNOT_ASK,
            "This call needs a confirmation that the client cannot show. See `bdk bitbucket mcp --help`.",
            needed,
        )
    form = {"type": "object", "properties": {}}
    if request.protocol_version < "2026":
        action = (await request.session.elicit_form(question, form, request.request_id)).action
    elif answer := ((request.params or {}).get("inputResponses") or {}).get(question):
        action = answer.get("action")
    else:
        params = types.ElicitRequestFormParams(message=question, requested_schema=form)
        return types.InputRequiredResult(input_requests={question: types.ElicitRequest(params=params)})
    if action != "accept":
        raise ForbiddenError("The person did not confirm, so nothing was changed.")
    return None
