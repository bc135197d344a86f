"""Reads messages and approvals from a person at a terminal."""

import json
import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth, create_output

from bdk.cli.console import Console
from bdk.sessions import Approval
from bdk.settings import config_dir
from bdk_sessions.conversation import Decision


class CtrlCError(Exception):
    """In place of `KeyboardInterrupt`, which would end the event loop."""


def message_editor(console: Console, commands: list[str]) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    editor = _editor(console, "> ", _history(console))
    editor.key_bindings, editor.prompt_continuation = keys, "  "
    editor.completer, editor.complete_while_typing = WordCompleter(commands, sentence=True), False
    return editor


async def ask_approval(console: Console, approval: Approval) -> Decision | None:
    """Raises `CtrlCError`. The arguments are shown whole, since they are what the person agrees to."""
    arguments = json.dumps(approval.args, ensure_ascii=False, indent=2)
    console.log("info", f"{approval.tool_name} needs your approval to run with {arguments}")
    editor = _editor(console, "Approve? [y]es, [n]o, [l]ater, or a reason to refuse: ", InMemoryHistory())
    _discard_typeahead()
    while True:
        try:
            answer = (await editor.prompt_async(handle_sigint=False)).strip()
        except EOFError:
            return None
        match answer.lower():
            case "y" | "yes":
                return Decision(True)
            case "n" | "no":
                return Decision(False)
            case "l" | "later":
                return None
        if answer:
            return Decision(False, answer)


def _editor(console: Console, prompt: str, history: History) -> PromptSession[str]:
    return PromptSession(
        prompt,
        history=history,
        output=create_output(sys.stderr),
        color_depth=ColorDepth.MONOCHROME if console.no_color else None,
        interrupt_exception=CtrlCError,
    )


def _history(console: Console) -> History:
    file = config_dir() / "chat-history"
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
    except OSError as error:
        console.warn(f"This chat's history will not be kept in {file}: {error.strerror}.")
        return InMemoryHistory()
    return FileHistory(file)


def _discard_typeahead() -> None:
    """What was typed before the question appeared is no answer to it."""
    keyboard = create_input()
    clear_typeahead(keyboard)
    with keyboard.raw_mode():
        while keyboard.read_keys():
            pass
