"""An agent's instructions: one Markdown file, a folder of them, or Python."""

from pathlib import Path

from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.files import entries, is_markdown

FORMS = ("instructions.md", "instructions", "instructions.py")


def read_instructions(folder: Path, builder: Builder, *, required: bool) -> str:
    sources = [entry for entry in entries(folder) if entry.name.lower() in FORMS]
    if not sources:
        if required:
            builder.error("The agent has no instructions.", "Say what it should do in this file.", folder / FORMS[0])
        return ""
    source, *rivals = sources
    for rival in rivals:
        builder.error(f"The instructions are also in {builder.relative(source)}.", "Keep one of the two.", rival)
    text = _read(source, builder)
    if text == "" and required:
        builder.warn("The instructions are empty.", "Say what the agent should do.", source)
    return text or ""


def append_instructions(builder: Builder, text: str) -> None:
    builder.project.instructions = "\n\n".join(filter(None, [builder.project.instructions, text]))


def _read(source: Path, builder: Builder) -> str | None:
    if source.is_dir():
        texts = []
        for entry in entries(source):
            if is_markdown(entry):
                texts.append(_read(entry, builder))
            else:
                builder.warn("Only Markdown files are part of the instructions.", "Rename it to *.md.", entry)
        return "\n\n".join(filter(None, texts))
    text = _from_python(source, builder) if source.suffix == ".py" else builder.read_text(source)
    return text and text.strip()


def _from_python(file: Path, builder: Builder) -> str | None:
    module = builder.import_file(file)
    text = getattr(module, "instructions", None)
    if isinstance(text, str):
        return text
    if module:
        builder.error("The file does not set `instructions` to a string.", 'Write instructions = "..."', file)
    return None
