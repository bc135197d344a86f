"""Finds the operation that a call names, checks that it may run, and runs it."""

import asyncio
import logging
import os
from typing import Any

from bdk.errors import BdkError, ForbiddenError, InvalidError, NotFoundError, ToolError, UsageError, describe
from bdk.text import shorten
from bdk_diagnostics import discovery, ipc
from bdk_diagnostics.bounds import bounded
from bdk_diagnostics.definition import KIND, Operation
from bdk_diagnostics.descriptors import MCP
from bdk_diagnostics.inside import console
from bdk_diagnostics.inside.catalogue import BUILT_IN, FUNCTIONS
from bdk_diagnostics.inside.endpoint import Endpoint, worker_file
from bdk_diagnostics.inside.scope import Scope, shown

log = logging.getLogger("bdk.diagnostics")


async def dispatch(endpoint: Endpoint, call: ipc.Call) -> ipc.Answer:
    server = endpoint.server
    slugs = [agent.slug for agent in server.agents]
    slug = slugs[0] if call.agent is None and len(slugs) == 1 else call.agent
    mount = next((mount for mount in server.mounts if mount.slug == slug), None)
    if slug is not None and slug not in slugs:
        raise NotFoundError(f"There is no agent '{shorten(slug)}'. It has: {', '.join(slugs)}.", code="unknown_agent")
    if slug is not None and mount is None:
        return await _ask_worker(slug, call)
    scope = Scope(endpoint, mount)
    result = await (_from_console(scope, call) if call.operation == ipc.CONSOLE_LINE else _from_mcp(scope, call))
    return ipc.Answer(*bounded(shown(result)))


async def _ask_worker(slug: str, call: ipc.Call) -> ipc.Answer:
    found = discovery.read(worker_file(os.getpid(), slug))
    if found is None or found.info.status != "Ready":
        raise ipc.HostUnavailableError(f"The worker of {slug} is not answering. The server's health says more.")
    return await discovery.ask(found, MCP, call)


async def _from_mcp(scope: Scope, call: ipc.Call) -> Any:
    name, arguments, known = call.operation, call.arguments, BUILT_IN
    if name == ipc.PROJECT_CALL:
        name, arguments, known = arguments["operation"], arguments["arguments"], scope.mount.host.project.values(KIND)
    if (operation := known.get(name)) is None:
        message = f"There is no operation '{shorten(name)}'. There are: {', '.join(known) or 'none'}."
        raise NotFoundError(message, code="unknown_operation")
    if operation.toolset != call.toolset:
        raise ForbiddenError(f"{name} is in the toolset {operation.toolset}.", code="toolset_mismatch")
    if operation.confirmation not in (None, call.confirmation):
        remedy = f'Pass confirm=true and confirmation="{operation.confirmation}".'
        raise ForbiddenError(f"{name} cannot be undone. {remedy}", code="confirmation_required")
    return await _run(scope, operation, _parsed(operation, arguments))


async def _from_console(scope: Scope, call: ipc.Call) -> Any:
    tokens, preview = call.arguments["tokens"], call.arguments["preview"]
    known = BUILT_IN | (scope.chosen.host.project.values(KIND) if scope.chosen else {})
    if tokens[0] == "help":
        return {"name": "help", "toolset": "diagnostics"} if preview else console.help_text(known, tokens[1:])
    try:
        operation, rest = console.find(tokens, known)
    except UsageError as error:
        hint = "" if scope.chosen else " For an agent's own commands, pass --slug."
        raise UsageError(error.message + hint, code=error.code) from None
    arguments = _parsed(operation, console.bind(operation, rest))
    if preview:
        return {"name": operation.name, "toolset": operation.toolset}
    if operation.confirmation not in (None, call.confirmation):
        message = f'{operation.name} cannot be undone. Pass --confirmation "{operation.confirmation}", before any --.'
        raise UsageError(message, code="confirmation_required")
    return await _run(scope, operation, arguments)


def _parsed(operation: Operation, arguments: dict[str, Any]) -> Any:
    try:
        return operation.tool.parse(arguments)
    except InvalidError as error:
        raise UsageError(f"Invalid arguments for {operation.name}: {error}", code="invalid_arguments") from None


async def _run(scope: Scope, operation: Operation, arguments: Any) -> Any:
    if operation.toolset != "diagnostics":
        log.info("Running the operation %s.", operation.name)
    try:
        async with asyncio.timeout(ipc.OPERATION_SECONDS) as deadline:
            if BUILT_IN.get(operation.name) is operation:
                return await FUNCTIONS[operation.name](scope, **arguments)
            return await operation.tool.run(arguments, scope.mount.host.context())
    except (BdkError, ToolError):
        raise
    except (Exception, SystemExit) as error:
        cause = f"it took over {ipc.OPERATION_SECONDS} s" if deadline.expired() else describe(error)
        log.warning("The operation %s failed: %s", operation.name, cause, exc_info=True)
        raise BdkError(f"{operation.name} failed: {cause}", code="operation_failed") from None
