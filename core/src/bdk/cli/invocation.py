"""One run of one command: parse, perform, print."""

import gc
import os
import traceback
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from bdk.cli import options
from bdk.cli.command import Command
from bdk.cli.console import Console, take_stdout
from bdk.cli.effects import Effect, Preview
from bdk.cli.logs import route_logs
from bdk.cli.output import Format, encode, failure, write_envelope
from bdk.cli.parsing import CommandLine, build
from bdk.cli.routing import next_words
from bdk.cli.usage import command_help, has_effects, result_type
from bdk.errors import BdkError, InternalError, InterruptError, UsageError, describe
from bdk.interpreter import project_launch
from bdk.plugin import CommandSpec

T = TypeVar("T")


class Invocation:
    def __init__(self, spec: CommandSpec, tokens: Sequence[str], console: Console) -> None:
        self.name, self.tokens, self.console = spec.name, tokens, console
        self.command: Command[Any] = build(spec, console)
        self.line = CommandLine(self.command.definition, tokens, forwards=self.command.forwards_options)
        self.envelope: Format | None = None

    def run(self, startup_warnings: Sequence[str]) -> int:
        try:
            self._configure()
            if not (self._wants_help() or self.line.has(options.DESCRIBE)):
                self._bind()
                self._enter_project()
            for warning in startup_warnings:
                self.console.warn(warning)
            return self._dispatch()
        except (Exception, BaseExceptionGroup) as error:
            traceable = self.command.definition.option("verbose") is options.VERBOSE and not self.console.verbose
            return report(error, self.console, self.envelope, traceable=traceable)

    def _configure(self) -> None:
        console, line = self.console, self.line
        # A command's own --verbose means what that command says. Its own --quiet or --no-color means these too.
        given = {option.name for option, _ in line.options}
        console.quiet, console.verbose = "quiet" in given, line.has(options.VERBOSE)
        console.no_color |= "no-color" in given
        console.interactive &= "non-interactive" not in given
        if (style := line.value(options.OUTPUT)) is not None and style.lower() != "text":
            if style.lower() not in ("json", "yaml"):
                raise UsageError(f"--output takes json, yaml or text, not '{style}'.")
            self.envelope = "json" if style.lower() == "json" else "yaml"
        if (style := line.value(options.LOG_FORMAT)) is not None:
            if style.lower() not in ("text", "jsonl"):
                raise UsageError(f"--log-format takes text or jsonl, not '{style}'.")
            console.jsonl = style.lower() == "jsonl"

    def _wants_help(self) -> bool:
        return self.line.has(options.HELP) or (self.tokens[:1] == ["help"] and bool(next_words(self.name)))

    def _bind(self) -> None:
        if self.line.bare[:1] and (word := self.line.bare[0]) in next_words(self.name):
            remedy = f"Write bdk {self.name} {word} first, or put -- before an argument called {word}."
            raise UsageError(f"Options go after the command's whole name. {remedy}")
        self.line.bind(self.command)
        if self.command.json_by_default and self.line.has(options.OUTPUT) and not self.envelope:
            self.command.values = {**self.command.values, "text": True}
        if self.line.has(options.DRY_RUN) and not has_effects(self.command):
            raise UsageError(f"bdk {self.name} has no changes to preview. Leave out --dry-run.")
        if self.envelope and self.command.values.get("text") is True:
            raise UsageError("--output and --text cannot be used together.")

    def _enter_project(self) -> None:
        directory = self.command.project_dir()
        if directory and (launch := project_launch(directory, *self.name.split(), *self.tokens)):
            self.console.debug(f"Starting again with {launch.argv[0]}.")
            os.execve(launch.argv[0], launch.argv, launch.env)

    def _dispatch(self) -> int:
        if self._wants_help():
            text = command_help(self.command)
            self._print("data", {"text": text}, text)
            return 0
        if self.line.has(options.DESCRIBE):
            from bdk.cli.describe import describe_command

            description = describe_command(self.command, enveloped=self.envelope is not None)
            self._print("description", description, None if self._asks_for_json() else description.outline())
            return 0
        self.console.stdout = take_stdout()
        self.console.reserved = self.envelope is not None
        route_logs(self.console)
        return self._preview() if self.line.has(options.DRY_RUN) else self._perform()

    def _asks_for_json(self) -> bool:
        return any(option.name == "json" for option, _ in self.line.options)

    def _preview(self) -> int:
        try:
            effects = self._await(self.command.effects())
            reasons = (each.reason or each.description for each in effects if each.verdict == "would-fail")
            error = next((BdkError(reason, code="would_fail") for reason in reasons), None)
        except (UsageError, InterruptError):
            raise
        except BdkError as refusal:
            self.console.log("error", refusal.message, kind=refusal.kind, code=refusal.code)
            effects, error = [Effect(f"bdk {self.name}", "would-fail", refusal.message)], refusal
        preview = Preview.of(effects, self.command.preview_tier)
        beside = {"error": failure(error)} if error else {}
        self._print("preview", preview, None if self.command.wants_json else str(preview), beside)
        return error.exit_code if error else 0

    def _perform(self) -> int:
        command = self.command
        if self.envelope and command.streams and result_type(command) is type(None):
            raise UsageError(f"bdk {self.name} has no result for --output to wrap. {command.streams}")
        result = self._await(command.perform())
        if result is not None or self.envelope:
            self._print("data", result, None if self.envelope or command.wants_json else command.render(result))
        return command.exit_code(result)

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        # What was imported lives for good, and more imports follow: collect seldom, and never scan the old.
        gc.freeze()
        gc.set_threshold(50_000, 10, 10)
        gc.enable()
        return self.command.signals.run(work, self.command.new_loop)

    def _print(self, member: str, value: object, text: str | None, beside: dict[str, Any] | None = None) -> None:
        if self.envelope:
            write_envelope(self.console, self.envelope, {member: value, **(beside or {})}, self.command.meta)
        elif text is None:
            self.console.write(encode(value, "json"))
        elif text:
            self.console.line(text.removesuffix("\n"))


def report(error: BaseException, console: Console, envelope: Format | None, *, traceable: bool = False) -> int:
    """Say why the command failed, and return its exit status."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if not isinstance(error, Exception):
        raise error
    console.debug("".join(traceback.format_exception(error)).rstrip())
    if isinstance(error, BdkError):
        known = error
    elif isinstance(error, OSError) and error.strerror:
        known = BdkError(f"{error.strerror}: {error.filename}" if error.filename else error.strerror, code="os_error")
    else:
        known = InternalError(describe(error) + (" (--verbose shows the traceback)" if traceable else ""))
    console.log("error", known.message, kind=known.kind, code=known.code)
    if envelope:
        write_envelope(console, envelope, {"error": failure(known)}, {})
    return known.exit_code
