from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import flag_option, value_option
from bdk.errors import NotFoundError, UsageError
from bdk.events import Event
from bdk.sessions import Approval, Session
from bdk.target import Target
from bdk_sessions.commands.base import NO_STREAM, Outcome, SessionCommand
from bdk_sessions.conversation import Conversation
from bdk_sessions.plain_view import ProgressView
from bdk_sessions.summaries import brief, compact


class Approve(SessionCommand[Outcome]):
    """Answer an approval, then follow the rest of the turn as `bdk run` does."""

    arguments = [
        argument("sessionId", "The session whose turn waits."),
        argument("callId", "The tool call, if several wait.", optional=True),
    ]
    options = [
        flag_option("deny", "Refuse the call."),
        value_option("reason", "Why. The model is told the reason for a refusal."),
        NO_STREAM,
    ]

    async def perform(self) -> Outcome:
        async with self.target() as target:
            session = await target.session(self.argument("sessionId"))
            approval = self._choose(session)
            progress = [] if self.option("no-stream") else [ProgressView(self.console)]
            conversation = Conversation(target, progress, self.approver())
            conversation.join(session)
            conversation.skip(await _last_turn(target, session.session_id))
            approved, reason = not self.option("deny"), self.option("reason")
            await target.answer(session.session_id, approval.call_id, approved=approved, reason=reason)
            await self.follow(conversation)
        return self.outcome(conversation)

    async def effects(self) -> list[Effect]:
        async with self.target() as target:
            approval = self._choose(await target.session(self.argument("sessionId")))
        return [Effect(f"{'Refuse' if self.option('deny') else 'Run'} {approval.tool_name} {brief(approval.args)}")]

    def render(self, result: Outcome) -> str:
        return compact(result.trajectory)

    def exit_code(self, result: Outcome) -> int:
        return 0 if result.ok or result.approvals else 1

    def _choose(self, session: Session) -> Approval:
        call_id = self.argument("callId")
        matches = [approval for approval in session.approvals if call_id in (None, approval.call_id)]
        if len(matches) == 1:
            return matches[0]
        if not session.approvals:
            raise NotFoundError(f"No tool call waits for approval in {session.session_id}.", code="unknown_approval")
        waiting = "; ".join(f"{each.call_id} ({each.tool_name} {brief(each.args)})" for each in session.approvals)
        raise UsageError(f"Name one of the calls that wait: {waiting}")


async def _last_turn(target: Target, session_id: str) -> list[Event]:
    """The log from the first message of the last turn that has started."""
    events: list[Event] = []
    async for page in target.pages(session_id):
        events += page
        if started := [event.turn_id for event in page if event.type == "turn.started"]:
            del events[: [event.turn_id for event in events].index(started[-1])]
    return events
