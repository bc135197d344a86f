"""`agent.py`: the agent's settings, its model's name and its built-in tools."""

import re
from pathlib import Path

from bdk import registry
from bdk.agent import Agent
from bdk.bundled import install_hint
from bdk.functions import as_tool
from bdk.plugin import ModelSpec
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.explain import suggest

BUILT_IN_TOOLS = {
    **{
        name: f"bdk_runtime.workspace.tools:{name}"
        for name in ("read", "write", "edit", "delete", "ls", "glob", "grep")
    },
    "shell": "bdk_runtime.workspace.shell:shell",
    "memory": "bdk_runtime.data.tools:MEMORY_TOOLS",
    "artifacts": "bdk_runtime.data.tools:ARTIFACT_TOOLS",
    "reminders": "bdk_runtime.timers.tools:REMINDER_TOOLS",
}


def load_settings(file: Path, builder: Builder) -> None:
    module = builder.import_file(file)
    if module is None:
        return
    agent = getattr(module, "agent", None)
    if not isinstance(agent, Agent):
        builder.error("The file does not set `agent` to a bdk.Agent.", "Write agent = Agent(...)", file)
        return
    builder.project.agent = agent
    if agent.model is not None:
        _check_model(agent.model, file, builder)
    if agent.output is not None:
        _check_output(agent.output, file, builder)
    for name in dict.fromkeys(agent.tools):
        _add_built_in(name, file, builder)


def _check_model(model: str, file: Path, builder: Builder) -> None:
    providers = registry.installed().declared(ModelSpec)
    prefix, _, name = model.partition("/")
    if not name.strip():
        message, remedy = f"The model '{model}' is not provider/name.", "Write it like openai/gpt-5."
    elif prefix not in providers:
        message = f"No installed pack provides the model prefix '{prefix}'."
        listing = f"The prefixes are: {', '.join(sorted(providers)) or 'none'}."
        remedy = install_hint("model", prefix) or suggest(prefix, providers) or listing
    else:
        return
    builder.error(message, remedy, file, _line_with(model, file))


def _check_output(kind: object, file: Path, builder: Builder) -> None:
    from bdk.schema import schema_of

    try:
        schema_of(kind)
    except (NameError, TypeError) as error:
        remedy = "Use JSON types, or an attrs, dataclass or pydantic class."
        builder.error(f"A model cannot produce the output type: {error}.", remedy, file, _line_with("output", file))


def _add_built_in(name: str, file: Path, builder: Builder) -> None:
    if name not in BUILT_IN_TOOLS:
        listing = f"They are {', '.join(BUILT_IN_TOOLS)}. Tools in tools/ need no listing."
        remedy = suggest(name, BUILT_IN_TOOLS) or listing
        builder.error(f"'{name}' is not a built-in tool.", remedy, file, _line_with(name, file))
        return
    with builder.reporting(file):
        loaded = registry.load(BUILT_IN_TOOLS[name])
        for function in loaded if isinstance(loaded, list) else [loaded]:
            builder.add_tool(as_tool(function, source="built-in"), file)


def _line_with(word: str, file: Path) -> int | None:
    pattern = re.compile(rf"[\"']{re.escape(word)}[\"']|\b{re.escape(word)} *=".encode())
    return next((number for number, line in enumerate(file.read_bytes().splitlines(), 1) if pattern.search(line)), None)
