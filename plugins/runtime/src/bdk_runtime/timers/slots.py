"""Loads `bot/schedules/` and `bot/reminders/`."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from attrs import evolve, fields_dict

from bdk.errors import BdkError, InvalidError
from bdk.text import shorten
from bdk.timers import ScheduleOptions, is_reminder_handler, schedule_options
from bdk.times import read_duration
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.explain import suggest
from bdk_runtime.loading.files import entries, first_line, is_markdown, is_readme
from bdk_runtime.loading.frontmatter import read_document
from bdk_runtime.timers.schedules import Schedule
from bdk_runtime.timers.times import Cron

MAX_GRACE = 31 * 86_400

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/-]{0,99}")
_FIELDS = [*fields_dict(ScheduleOptions), "description"]


def load_schedules(folder: Path, builder: Builder, path: str = "") -> None:
    for entry in entries(folder):
        if entry.is_dir() and not entry.is_symlink():
            load_schedules(entry, builder, f"{path}{entry.name}/")
        elif is_readme(entry) or builder.leaves_out(path + entry.stem):
            continue
        elif is_markdown(entry):
            _load_markdown(entry, path + entry.stem, builder)
        elif entry.suffix == ".py":
            _load_python(entry, path + entry.stem, builder)
        else:
            builder.warn(f"{entry.name} is not loaded.", "A schedule is a .md or a .py file.", entry)


def load_reminders(folder: Path, builder: Builder) -> None:
    for file, module in builder.modules(folder, parts=True):
        if handler := _only_handler(module, file, builder, is_reminder_handler, "@reminder", ["reminder", "ctx"]):
            builder.add_part("reminders", file.stem, handler, file, first_line(inspect.getdoc(handler) or ""))


def _only_handler(
    module: ModuleType,
    file: Path,
    builder: Builder,
    marked: Callable[[object], object],
    mark: str,
    takes: list[str],
) -> Callable[..., Any] | None:
    found: list[Callable[..., Any]] = list({id(each): each for each in vars(module).values() if marked(each)}.values())
    # One that is merely imported counts only if the file defines none.
    found = [each for each in found if each.__module__ == module.__name__] or found
    if len(found) != 1:
        remedy = f"Put {mark} above exactly one, or start the file's name with _ if it is a helper."
        builder.error(f"{file.name} has {len(found) or 'no'} marked functions.", remedy, file)
        return None
    try:
        inspect.signature(found[0]).bind(*takes)
    except TypeError:
        remedy = f"Write it as def {found[0].__name__}({', '.join(takes)})."
        builder.error(f"{found[0].__name__} has the wrong parameters.", remedy, file, _line_of(found[0]))
        return None
    return found[0]


def _line_of(handler: Callable[..., Any]) -> int | None:
    return getattr(getattr(inspect.unwrap(handler), "__code__", None), "co_firstlineno", None)


def _load_python(file: Path, name: str, builder: Builder) -> None:
    if module := builder.import_file(file):
        handler = _only_handler(module, file, builder, schedule_options, '@schedule("0 9 * * *")', ["ctx"])
        if handler and (options := schedule_options(handler)):
            _add(name, options, handler, first_line(inspect.getdoc(handler) or ""), file, _line_of(handler), builder)


def _load_markdown(file: Path, name: str, builder: Builder) -> None:
    document = read_document(file, builder)
    if document is None:
        return
    for key, value in document.fields.items():
        if key not in _FIELDS:
            guess = "Did you mean zone?" if key in ("timezone", "tz") else suggest(key, _FIELDS)
            remedy = guess or f"The fields are {', '.join(_FIELDS)}."
            builder.error(f"A schedule has no field '{key}'.", remedy, file, document.line_of(key))
            return
        if not isinstance(value, str) and not (key == "grace" and type(value) is int):
            remedy = "Write it in quotes, since YAML takes #ops for a comment and +15550100 for a number."
            builder.error(f"{key} must be text.", remedy, file, document.line_of(key))
            return
    fields = {key: str(value) for key, value in document.fields.items()}
    if "cron" not in fields:
        builder.error("The schedule has no time.", 'Begin it with front matter such as cron: "0 9 * * 1-5".', file, 1)
    elif not document.body:
        builder.error("The schedule has no prompt.", "Write one below the front matter.", file)
    else:
        about = fields.pop("description", None) or shorten(first_line(document.body))
        _add(name, ScheduleOptions(**fields), document.body, about, file, document.line_of("cron"), builder)


def _add(
    name: str,
    options: ScheduleOptions,
    action: str | Callable[..., Any],
    about: str,
    file: Path,
    line: int | None,
    builder: Builder,
) -> None:
    try:
        if not _NAME.fullmatch(name):
            raise InvalidError(f"'{name}' cannot be a schedule's name. Use up to 100 ASCII letters, digits, . _ and -.")
        cron, grace = Cron(options.cron, options.zone), read_duration(options.grace)
        if not 0 <= grace <= MAX_GRACE:
            raise InvalidError("grace must be between 0 and 31d.")
        options = evolve(options, channel=_destination(options, builder))
    except BdkError as error:
        builder.error(error.message, "", file, line)
        return
    details = {"cron": options.cron, "zone": options.zone, "kind": "markdown" if isinstance(action, str) else "handler"}
    if options.channel is not None:
        details |= {"channel": options.channel, "to": options.to or ""}
    builder.add_part(
        "schedules", name, Schedule(builder.prefix + name, options, cron, grace, action), file, about, **details
    )


def _destination(options: ScheduleOptions, builder: Builder) -> str | None:
    """The channel's id. For an extension, its own channel comes before the agent's of the same name."""
    if (options.channel is None) != (options.to is None):
        raise InvalidError("channel and to go together: they say where the answer is posted.")
    if options.channel is None:
        return None
    from bdk.channels.outbound import check_destination

    channels = (builder.mounted_in or builder.project).values("channels") | builder.project.values("channels")
    check_destination(channels, options.channel, options.to)
    return str(channels[options.channel].name)
