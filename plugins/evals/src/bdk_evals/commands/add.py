from pathlib import Path

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import DIR, SLUG, value_option
from bdk.cli.targets import TargetCommand
from bdk.errors import ConflictError, UsageError
from bdk.redaction import Redactor
from bdk_evals.drafting import draft_case
from bdk_evals.reports.files import write_file
from bdk_evals.suite import FOLDER, SUFFIX, as_segment
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import load_env


@frozen(kw_only=True)
class Added:
    ok: bool = True
    id: str
    file: Path


class AddCase(TargetCommand[Added]):
    """Writes a case that sends the session's messages again, and expects the same tool calls.

    Tools that write are stubbed. The session is the project's own, or with --url or --prod a server's.
    """

    arguments = [
        argument("name", "The file's id, such as refunds/late. Default: from the session's id.", optional=True)
    ]
    options = [value_option("session", "The session's id."), DIR, SLUG]

    async def perform(self) -> Added:
        added, source = await self._draft()
        write_file(added.file, source.encode())
        return added

    async def effects(self) -> list[Effect]:
        added, _ = await self._draft()
        return [Effect(f"Write {added.file}")]

    def render(self, result: Added) -> str:
        return f"Wrote {result.file}\nCheck it for personal data, then run: bdk eval {result.id}"

    async def _draft(self) -> tuple[Added, str]:
        if not (session_id := self.option("session")):
            raise UsageError("Name the conversation with --session. bdk sessions lists them.")
        name = self.argument("name") or as_segment(f"session-{session_id[-8:]}")
        if not all(part and part == as_segment(part) and part != "index" for part in name.split("/")):
            raise UsageError("Name the case with letters, digits, - and _, and with / between folders.")
        is_local = self.target_name == "ephemeral"
        root = choose_project(self.path_option("dir", "."), self.option("slug") if is_local else None).root
        file = root / FOLDER / f"{name}{SUFFIX}"
        if file.exists():
            raise ConflictError(f"{file} exists. Choose another name.")
        async with self.target() as target:
            session, events = await target.session(session_id), await target.events(session_id)
            tools, info = await target.tools(), await target.info()
        if not is_local:
            load_env(root)
        redactor = Redactor()
        redactor.learn_environment(info.hosting.secret_names)
        reads = {"delegate", *(tool.name for tool in tools if tool.effect == "read")}
        return Added(id=f"{name}/conversation", file=file), draft_case(session, events, reads, redactor)
