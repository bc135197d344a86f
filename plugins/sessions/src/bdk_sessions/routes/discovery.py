"""What an agent is made of, its tools called directly, and its artifacts."""

from typing import Any

from attrs import Factory, frozen
from fastapi import Response

from bdk.errors import InvalidError, NotFoundError
from bdk.info import ProjectInfo, SkillContent, ToolInfo
from bdk.schema import wire_schema_of
from bdk.target import Artifact, ToolOutcome
from bdk.wire import from_json
from bdk_sessions.routes.inputs import LIMIT, check_nesting, query_number, read_object
from bdk_sessions.routes.table import TEXT, Call, RouteTable

table = RouteTable("discovery")
router = table.router

# A model may have written the artifact, so a browser must never run it with the server's origin.
_INERT = {
    "content-disposition": "attachment",
    "content-security-policy": "sandbox",
    "x-content-type-options": "nosniff",
}


@frozen
class ToolRequest:
    input: Any = Factory(dict)
    session_id: str | None = None
    approved: bool = False


@frozen
class ToolList:
    tools: list[ToolInfo]


@frozen
class ArtifactList:
    artifacts: list[Artifact]


@table.route("POST", "/v1/tools/{name}", body=wire_schema_of(ToolRequest), returns=ToolOutcome)
async def call_tool(call: Call) -> ToolOutcome:
    """Run a tool without the model. One that needs approval runs only if the operator sends `approved`."""
    data = await read_object(call.request)
    body = from_json(data, ToolRequest)
    check_nesting(body.input)
    if data.get("continuationToken") and not body.session_id:
        raise InvalidError("Name the session with sessionId. A continuation token does not identify one.")
    name = call.path("name")
    return await call.target.call_tool(name, body.input, session_id=body.session_id, approved=body.approved)


@table.route("GET", "/v1/info", returns=ProjectInfo)
async def get_info(call: Call) -> ProjectInfo:
    """The model, instructions, tools and other parts."""
    return await call.target.info()


@table.route("GET", "/v1/tools", returns=ToolList)
async def list_tools(call: Call) -> ToolList:
    """Every tool, with those of live connections."""
    return ToolList(await call.target.tools())


@table.route("GET", "/v1/tools/{name}", returns=ToolInfo)
async def get_tool(call: Call) -> ToolInfo:
    """One tool's schema and effect."""
    tools = {tool.name: tool for tool in await call.target.tools()}
    if (name := call.path("name")) not in tools:
        raise NotFoundError(f"There is no tool {name!r}. Tools: {', '.join(tools) or 'none'}.", code="unknown_tool")
    return tools[name]


@table.route("GET", "/v1/skills/{name}", returns=SkillContent)
async def get_skill(call: Call) -> SkillContent:
    """A skill as the model would read it."""
    return await call.target.skill(call.path("name"))


@table.route("GET", "/v1/artifacts", query={"sessionId": TEXT, "kind": TEXT, "limit": LIMIT}, returns=ArtifactList)
async def list_artifacts(call: Call) -> ArtifactList:
    """The caller's artifacts, most recently updated first."""
    query = call.request.query_params
    limit = query_number(call.request, "limit", LIMIT)
    found = await call.target.artifacts(session_id=query.get("sessionId"), kind=query.get("kind"), limit=limit)
    return ArtifactList(found)


@table.route("GET", "/v1/artifacts/{id}/content", returns={"*/*": {}})
async def get_artifact_content(call: Call) -> Response:
    """An artifact's bytes, as a download."""
    media_type, content = await call.target.artifact_content(call.path("id"))
    return Response(content, headers={"content-type": media_type, **_INERT})
