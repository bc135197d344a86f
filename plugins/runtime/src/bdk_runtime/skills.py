"""Skills: procedures that the model sees by description and loads when it needs them."""

import os
import re
from pathlib import Path
from typing import Any

from attrs import frozen

from bdk.context import Context
from bdk.errors import BdkError, NotFoundError, ToolError
from bdk.functions import as_tool
from bdk.info import SkillContent
from bdk.project import Project, ProjectBuilder
from bdk.tools import tool
from bdk_runtime.loading.files import entries, first_line, is_markdown, is_readme, read_text
from bdk_runtime.loading.frontmatter import Document, read_document

MAX_DESCRIPTION_CHARS = 1024
MAX_LISTED_FILES = 200

_NAME = re.compile(r"\w[\w.-]{0,63}")


@frozen
class Skill:
    description: str
    document: Document
    folder: Path | None
    """Where its further files are. A flat skill has none."""

    def files(self) -> list[str]:
        """What may be read: neither hidden files nor links that lead out of the folder."""
        if self.folder is None:
            return []
        folder = self.folder.resolve()
        inside = (file for file in folder.rglob("*") if file.is_file() and file.resolve().is_relative_to(folder))
        names = (file.relative_to(folder).as_posix() for file in inside)
        return sorted(name for name in names if not re.search(r"(?i)^skill\.md$|(^|/)(\.|__pycache__/)", name))


def load_skills(folder: Path, builder: ProjectBuilder) -> None:
    for entry in entries(folder):
        if entry.is_dir():
            if main := next((file for file in entries(entry) if file.name.lower() == "skill.md"), None):
                _add_skill(entry.name, main, entry, builder)
            else:
                builder.warn("This skill has no SKILL.md.", "Add one, or start the folder's name with _.", entry)
        elif is_readme(entry):
            continue
        elif is_markdown(entry):
            _add_skill(entry.stem, entry, None, builder)
        else:
            builder.warn(f"{entry.name} is not loaded.", "A skill is NAME.md or NAME/SKILL.md.", entry)


def offer_skills(builder: ProjectBuilder) -> None:
    """List the project's skills in its instructions, and add the tool that loads them."""
    project = builder.project
    skills: dict[str, Skill] = project.values("skills")

    @tool(effect="read")
    def load_skill(ctx: Context, name: str, file: str | None = None) -> str:
        """Read a skill's instructions by its name, or pass `file` to read one of the files that the skill lists."""
        try:
            skill = _find(skills, name)
            if file and file.lower() != "skill.md":
                return _read_file(skill, file)
            return _render(skill, _copy_files(name, skill, ctx) if "shell" in project.agent.tools else None)
        except BdkError as error:
            raise ToolError(error.message) from None

    builder.add_tool(as_tool(load_skill, source="built-in"), project.folder / "skills")
    listing = "\n".join(f"- {name}: {skill.description}" for name, skill in skills.items())
    advice = "When a task matches one of these skills, call load_skill with its name first, and follow what it says."
    project.instructions = f"{project.instructions}\n\n# Skills\n\n{advice}\n\n{listing}".lstrip()


def skill_content(project: Project, name: str) -> SkillContent:
    """Raises `NotFoundError` if the project has no such skill."""
    skill = _find(project.values("skills"), name)
    return SkillContent(name=name, description=skill.description, content=skill.document.text, files=skill.files())


def _add_skill(name: str, file: Path, folder: Path | None, builder: ProjectBuilder) -> None:
    if builder.leaves_out(name):
        return
    if not _NAME.fullmatch(name):
        builder.error(f"'{name}' cannot be a skill's name.", "Use up to 64 letters, digits, _, - and dots.", file)
        return
    document = read_document(file, builder)
    if document is None:
        return
    description = document.fields.get("description") or first_line(document.body)
    line = document.line_of("description")
    if not description or not isinstance(description, str):
        builder.error("The skill has no description in words.", "Say when to use it in `description:`.", file, line)
        return
    description = " ".join(description.split())
    if len(description) > MAX_DESCRIPTION_CHARS:
        problem = f"The description is over {MAX_DESCRIPTION_CHARS} characters, and is sent with every request."
        builder.warn(problem, "Move the detail into the skill's body.", file, line)
    declared = document.fields.get("name")
    if isinstance(declared, str) and declared.casefold() != name.casefold():
        problem = f"The skill is called {name}, after its path, and not {declared}."
        builder.warn(problem, "Make the two agree.", file, document.line_of("name"))
    builder.add_part("skills", name, Skill(description, document, folder), file, description)


def _find(skills: dict[str, Any], name: str) -> Skill:
    if name not in skills:
        raise NotFoundError(f"No skill '{name}'. The skills are: {', '.join(skills) or 'none'}.", code="unknown_skill")
    skill: Skill = skills[name]
    return skill


def _render(skill: Skill, copy: str | None) -> str:
    files = skill.files()
    if not files:
        return skill.document.body
    access = f"They are in the workspace, under {copy}/" if copy else "Read one with load_skill's `file`"
    return f"{skill.document.body}\n\n---\nThis skill has more files. {access}:\n{_listing(files)}"


def _copy_files(name: str, skill: Skill, ctx: Context) -> str | None:
    """Put the skill's files where the sandboxed shell can run them, and return that folder."""
    from bdk_runtime.workspace.access import working_on

    if skill.folder is None:
        return None
    copy = f".skills/{name}"
    with working_on(ctx, copy) as workspace:
        for file in skill.files():
            source = skill.folder / file
            workspace.write(f"{copy}/{file}", source.read_bytes())
            with workspace.open(f"{copy}/{file}") as written:
                os.fchmod(written.fileno(), 0o755 if os.access(source, os.X_OK) else 0o644)
    return copy


def _read_file(skill: Skill, name: str) -> str:
    files = skill.files()
    # Published skills refer to FORMS.md and ship forms.md.
    wanted = name.removeprefix("./")
    match = wanted if wanted in files else next((file for file in files if file.lower() == wanted.lower()), None)
    if match is None or skill.folder is None:
        raise NotFoundError(f"The skill has no file '{name}'. Its files:\n{_listing(files) or 'none'}")
    return read_text(skill.folder / match)


def _listing(files: list[str]) -> str:
    more = [f"and {len(files) - MAX_LISTED_FILES} more"] if len(files) > MAX_LISTED_FILES else []
    return "\n".join(f"- {line}" for line in [*files[:MAX_LISTED_FILES], *more])
