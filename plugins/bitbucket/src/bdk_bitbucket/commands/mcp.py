import os
from contextlib import ExitStack, aclosing
from importlib.util import find_spec
from typing import BinaryIO

from bdk.bundled import install_hint
from bdk.cli.command import Command
from bdk.cli.options import flag_option, value_option
from bdk.errors import UnsupportedError, UsageError
from bdk_bitbucket.commands.auth import HOST
from bdk_bitbucket.forge import split_repo
from bdk_bitbucket.logins import connect
from bdk_bitbucket.plugin import OPERATIONS


class Serve(Command[None]):
    """Serve Bitbucket's operations as MCP tools. They only read, unless --allow-writes is given."""

    streams = "MCP messages."
    options = [
        HOST,
        flag_option("allow-writes", "Also offer the tools that change something."),
        value_option("project", "Refuse calls outside this project or workspace."),
        value_option("repo", "Refuse calls outside this repository."),
        value_option("tools", "Offer only these, with commas between."),
        value_option("exclude", "Leave these out."),
        value_option("audit-file", "Record each call as a line of JSON in this file, or on stderr."),
        flag_option("elicitation-opt-in", "Beside merges, have the client confirm verdicts, statuses and tags."),
        flag_option("allow-unconfirmed-merge", "Merge without having the client ask the person."),
        value_option("ai-disclosure", "true or false: whether to add a line saying that an AI agent wrote the text."),
    ]

    async def perform(self) -> None:
        if not find_spec("bdk_mcp"):
            raise UnsupportedError(f"This needs MCP. {install_hint('command', 'mcp')}", code="missing_pack")
        from bdk_bitbucket.serving import ASKING, Policy
        from bdk_mcp.serving import ToolServer

        self.exclusive("project", "repo")
        if "" in (self.option("project"), self.option("repo")):
            raise UsageError("--project or --repo is empty.")
        if self.option("repo"):
            split_repo(self.option("repo"))
        self.exclusive("elicitation-opt-in", "allow-unconfirmed-merge")
        merges = () if self.option("allow-unconfirmed-merge") else ["pr_merge"]
        confirm = ASKING if self.option("elicitation-opt-in") else merges
        known = [name.replace(" ", "_") for name in OPERATIONS]
        names = [name for name in self._names("tools", known) or known if name not in self._names("exclude", known)]
        disclose = self.choice_option("ai-disclosure", ["true", "false"]) == "true"
        with ExitStack() as stack:
            audit = self._audit(stack)
            async with aclosing(connect(self.option("host"))[0]) as bb:
                policy = Policy(bb, self.option("project"), self.option("repo"), disclose, confirm, audit)
                tools = policy.tools(names, writes=self.option("allow-writes"))
                self._name_what_has_no_effect({*self._names("tools", known)} & {*names} - {tool.name for tool in tools})
                await ToolServer("bitbucket", tools).serve_stdio(self.console.stdout)

    def _name_what_has_no_effect(self, withheld: set[str]) -> None:
        if withheld:
            reason = "with --ai-disclosure=false" if self.option("allow-writes") else "without --allow-writes"
            self.console.warn(f"Not offered {reason}: {', '.join(sorted(withheld))}.")
        if not self.option("allow-writes"):
            for option in sorted(self.given & {"elicitation-opt-in", "allow-unconfirmed-merge", "ai-disclosure"}):
                self.console.warn(f"--{option} has no effect without --allow-writes.")

    def _audit(self, stack: ExitStack) -> BinaryIO | None:
        if self.option("audit-file") == "stderr":
            return stack.enter_context(os.fdopen(2, "wb", buffering=0, closefd=False))
        if (path := self.path_option("audit-file")) is None:
            return None
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return stack.enter_context(os.fdopen(descriptor, "ab", buffering=0))

    def _names(self, option: str, known: list[str]) -> list[str]:
        names = [] if self.option(option) is None else [name.strip() for name in self.option(option).split(",")]
        if unknown := [name for name in names if name not in known]:
            raise UsageError(f"--{option} names '{unknown[0]}', which is none of {', '.join(known)}.")
        return list(dict.fromkeys(names))
