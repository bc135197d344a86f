from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from attrs import frozen

from bdk.cli.options import DIR, value_option
from bdk.errors import BdkError, describe
from bdk.text import table
from bdk_slack.api import Api
from bdk_slack.commands.base import PREFIX, SlackCommand
from bdk_slack.connection import Socket
from bdk_slack.manifest import SCOPES
from bdk_slack.tokens import Tokens


@frozen
class Check:
    name: str
    ok: bool
    detail: str


@frozen
class Report:
    ok: bool
    checks: list[Check]

    def __str__(self) -> str:
        return table(("ok" if check.ok else "FAILED", check.name, check.detail) for check in self.checks)


class Doctor(SlackCommand[Report]):
    """Check both tokens, the bot's scopes, Socket Mode, and that the bot is in the channels that it needs."""

    options = [DIR, *PREFIX, value_option("channel", "A channel's id or #name to check.", multiple=True)]

    async def perform(self) -> Report:
        watched = sorted(self.channel.policy.channel_posts) if self.channel else []
        return await examine(self.tokens, [*self.option("channel"), *watched])

    def render(self, result: Report) -> str:
        return str(result)

    def exit_code(self, result: Report) -> int:
        return 0 if result.ok else 1


async def examine(tokens: Tokens, channels: Sequence[str] = (), team: str | None = None) -> Report:
    checks = []
    for name, found in (("bot token", _bot(tokens, channels, team)), ("app token", _app(tokens))):
        try:
            async for check in found:
                checks.append(check)  # noqa: PERF401 - those before a failure are kept
        except BdkError as error:
            checks.append(Check(name, False, describe(error)))
    return Report(all(check.ok for check in checks), checks)


async def _bot(tokens: Tokens, channels: Sequence[str], team: str | None) -> AsyncIterator[Check]:
    async with aclosing(Api(tokens.bot.read())) as api:
        who = await api.call("auth.test")
        yield Check("bot token", True, f"{tokens.bot.variable} is @{who['user']} in {who['team']}.")
        if team and team != who["team_id"]:
            yield Check("workspace", False, f"The app is installed in {who['team_id']}, not in {team}.")
        missing = sorted(SCOPES.keys() - {scope.strip() for scope in who.headers.get("x-oauth-scopes", "").split(",")})
        for scope in missing:
            yield Check(f"scope {scope}", False, f"It is needed {SCOPES[scope]}. Add it, and install the app again.")
        if not missing:
            yield Check("scopes", True, "All are granted.")
        joined = await api.joined() if channels else {}
        for channel in dict.fromkeys(channels):
            member = channel in joined.values() or f"#{channel.removeprefix('#').lower()}" in joined
            detail = (
                "The bot is a member." if member else f"The bot is not a member. Type /invite @{who['user']} there."
            )
            yield Check(f"channel {channel}", member, detail)


async def _app(tokens: Tokens) -> AsyncIterator[Check]:
    async with aclosing(Api(tokens.app.read())) as api:
        socket = Socket(api, None)  # It acknowledges nothing, so Slack sends any event again.
        try:
            await socket.open()
        finally:
            await socket.shut()
    others = socket.hello.get("num_connections", 1) - 1
    yield Check("app token", True, f"{tokens.app.variable} opens Socket Mode. Other open connections: {others}.")
