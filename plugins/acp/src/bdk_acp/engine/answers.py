"""What bdk needs of a coding agent's answers.

The SDK's types drop a malformed list of modes, which would leave the coding agent in one where it does not ask.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**53)] | None


class Answer(Struct, rename="camel"):
    pass


class Capabilities(Answer):
    load_session: bool | None = None
    prompt_capabilities: dict[str, Any] | None = None
    session_capabilities: dict[str, Any] | None = None


class Hello(Answer):
    protocol_version: int
    agent_capabilities: Capabilities | None = None


class Mode(Answer):
    id: str


class Modes(Answer):
    available_modes: list[Mode]


class Opened(Answer):
    session_id: str | None = None
    modes: Modes | None = None


class Counts(Answer):
    input_tokens: Count = None
    output_tokens: Count = None
    cached_read_tokens: Count = None
    cached_write_tokens: Count = None


class Ending(Answer):
    stop_reason: str
    usage: Counts | None = None
