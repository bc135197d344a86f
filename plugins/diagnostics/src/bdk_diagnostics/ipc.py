"""One request and one answer, each a line of JSON, over a server's private socket."""

import asyncio
from typing import Any

import msgspec

from bdk.errors import BdkError, ErrorKind, InvalidError, TooLargeError, UnavailableError
from bdk_diagnostics.descriptors import PROTOCOL_VERSION, Feature

MAX_LINE_BYTES = 2**20
OPERATION_SECONDS = 300
PING, CONSOLE_LINE, PROJECT_CALL = "ping", "console", "project_call"


class Call(msgspec.Struct, rename="camel", frozen=True):
    operation: str
    arguments: dict[str, Any] = {}
    toolset: str = "diagnostics"
    agent: str | None = None
    confirmation: str | None = None


class Request(msgspec.Struct, rename="camel", frozen=True):
    protocol_version: int
    nonce: str
    call: Call


class Fault(msgspec.Struct, rename="camel", frozen=True):
    message: str
    code: str
    kind: ErrorKind
    exit_code: int

    def error(self) -> BdkError:
        error = BdkError(self.message, code=self.code)
        error.kind, error.exit_code = self.kind, self.exit_code
        return error


class Answer(msgspec.Struct, frozen=True):
    data: Any = None
    truncated: bool = False
    fault: Fault | None = None


class HostUnavailableError(UnavailableError):
    default_code = "selected_runtime_unavailable"
    exit_code = 5


class VersionMismatchError(BdkError):
    kind = "unsupported"
    default_code = "protocol_version_mismatch"
    exit_code = 6


class OutcomeUnknownError(BdkError):
    kind = "unknown_outcome"
    default_code = "no_answer"
    exit_code = 5


async def exchange(feature: Feature, call: Call, timeout: float = OPERATION_SECONDS + 10) -> Answer:
    """Raises the server's own error, if it answers with one."""
    try:
        line = msgspec.json.encode(Request(PROTOCOL_VERSION, feature.nonce, call)) + b"\n"
    except UnicodeError:
        raise InvalidError("The arguments are not valid UTF-8.") from None
    if len(line) > MAX_LINE_BYTES:
        raise TooLargeError(f"A request to a server holds at most {MAX_LINE_BYTES:,} bytes.")
    try:
        reader, writer = await asyncio.open_unix_connection(feature.endpoint, limit=MAX_LINE_BYTES)
    except (OSError, ValueError) as error:
        raise HostUnavailableError(f"Cannot connect to the server's socket: {error}.") from None
    try:
        async with asyncio.timeout(timeout):
            writer.write(line)
            answer = msgspec.json.decode(await reader.readline(), type=Answer)
    except TimeoutError:
        raise OutcomeUnknownError(f"The server did not answer within {timeout:g} s.") from None
    except (OSError, ValueError):
        raise OutcomeUnknownError("The server closed the connection without an answer.") from None
    finally:
        writer.close()
    if answer.fault:
        raise answer.fault.error()
    return answer
