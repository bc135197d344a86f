"""A message that is sent without waiting for its turn."""

from attrs import frozen

from bdk.sessions import Send
from bdk.target import Target
from bdk_sessions.conversation import Conversation


@frozen(kw_only=True)
class Started:
    ok: bool = True
    accepted: bool = True
    session_id: str
    continuation_token: str
    playground_url: str | None

    def __str__(self) -> str:
        return f"Accepted in the session {self.session_id}."


async def start(target: Target, request: Send) -> Started:
    conversation = Conversation(target)
    if request.session_id is not None:
        conversation.join(await target.session(request.session_id), request.continuation_token)
    receipt = await conversation.send(request)
    return Started(
        session_id=receipt.session_id,
        continuation_token=receipt.continuation_token,
        playground_url=receipt.playground_url,
    )
