"""A tool or a skill, without the model."""

from collections.abc import Awaitable
from typing import TypeVar

from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.console import Console
from bdk.cli.options import flag_option, value_option
from bdk.cli.output import encode
from bdk.cli.targets import TargetCommand
from bdk.errors import BdkError, ForbiddenError, UsageError
from bdk.info import SkillContent
from bdk.target import ToolOutcome
from bdk_sessions.refusals import Refusal
from bdk_sessions.summaries import brief

T = TypeVar("T")


class CallTool(TargetCommand[ToolOutcome | Refusal]):
    """Exits 0 if the call was made. `isError` says whether the tool then failed."""

    json_by_default = True
    arguments = [argument("tool", "The tool's name.")]
    options = [
        value_option("input", "The arguments as JSON. The default is {}."),
        value_option("session", "Use this session's workspace, and record the call in its log."),
        flag_option("approve", "Run the tool even though it needs approval."),
    ]

    async def perform(self) -> ToolOutcome | Refusal:
        return await _or_refusal(self._call(), self.console, self.wants_json)

    async def effects(self) -> list[Effect]:
        name = self.argument("tool")
        call = f"Call {name} {brief(self.json_option('input', {}))}"
        async with self.target() as target:
            tool = next((tool for tool in await target.tools() if tool.name == name), None)
        if tool is None:
            return [Effect(call, "would-fail", f"There is no tool {name}.")]
        if tool.needs_approval and not self.option("approve"):
            return [Effect(call, "would-fail", "It needs --approve.")]
        return [Effect(call, "no-op", "It only reads.") if tool.effect == "read" else Effect(call)]

    def render(self, result: ToolOutcome | Refusal) -> str:
        assert isinstance(result, ToolOutcome)
        text = result.result if isinstance(result.result, str) else encode(result.result, "json")
        return f"The tool failed: {text}" if result.is_error else text

    def exit_code(self, result: ToolOutcome | Refusal) -> int:
        return 0 if result.ok else 1

    async def _call(self) -> ToolOutcome:
        name, arguments = self.argument("tool"), self.json_option("input", {})
        approved = self.option("approve")
        async with self.target() as target:
            try:
                return await target.call_tool(name, arguments, session_id=self.option("session"), approved=approved)
            except ForbiddenError as error:
                if error.code == "approval_required" and not approved:
                    raise ForbiddenError(
                        f"{name} needs approval. Pass --approve to give it.", code=error.code
                    ) from None
                raise


class ReadSkill(TargetCommand[SkillContent | Refusal]):
    """With --text, prints the skill as the model would read it."""

    json_by_default = True
    stateless = True
    arguments = [argument("name", "The skill's name.")]

    async def perform(self) -> SkillContent | Refusal:
        return await _or_refusal(self._read(), self.console, self.wants_json)

    def render(self, result: SkillContent | Refusal) -> str:
        assert isinstance(result, SkillContent)
        return result.content

    def exit_code(self, result: SkillContent | Refusal) -> int:
        return 0 if result.ok else 1

    async def _read(self) -> SkillContent:
        async with self.target() as target:
            return await target.skill(self.argument("name"))


async def _or_refusal(work: Awaitable[T], console: Console, wants_json: bool) -> T | Refusal:
    """These commands print the server's answer as JSON, whatever it is. An envelope has its own place for errors."""
    try:
        return await work
    except BdkError as error:
        if isinstance(error, UsageError) or console.reserved or not wants_json:
            raise
        console.error(error.message)
        return Refusal(False, error.code, error.message)
