"""Finds a project's cases, and selects among them."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from types import ModuleType

from attrs import evolve, frozen

from bdk.errors import InvalidError, UsageError
from bdk.info import Diagnostic
from bdk.project import Project
from bdk.text import shorten
from bdk_evals.cases import Config, Definition
from bdk_evals.names import unknown
from bdk_evals.plain_asserts import HELPERS, compile_file
from bdk_evals.results import CaseInfo, Selection
from bdk_evals.tables import Row, as_rows, read_table
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.explain import suggest
from bdk_runtime.loading.loader import builder_for

FOLDER = "evals"
SUFFIX = ".eval.py"
MAX_SEGMENT_CHARS = 60


@frozen
class Case:
    info: CaseInfo
    definition: Definition
    row: Row | None = None


@frozen
class Suite:
    config: Config
    cases: list[Case]

    def matching(self, selection: Selection) -> list[Case]:
        ids, tags = {_as_id(each) for each in selection.ids}, set(selection.tags)
        return [
            case
            for case in self.cases
            if (not ids or not ids.isdisjoint(_prefixes(case.info.id)))
            and (not tags or not tags.isdisjoint(case.info.tags))
        ]

    def to_run(self, selection: Selection) -> list[Case]:
        """A mistyped id or tag is refused, even beside good ones, or a gate would check less than was meant."""
        if not self.cases:
            raise UsageError(f"The project has no cases. Write one in {FOLDER}/NAME{SUFFIX}.", code="no_cases")
        known = {prefix for case in self.cases for prefix in _prefixes(case.info.id)}
        for wanted in map(_as_id, selection.ids):
            if wanted not in known:
                hint = suggest(wanted[:200], known) or "See bdk eval --list."
                raise UsageError(f"No case matches '{shorten(wanted)}'. {hint}", code="no_cases")
        tags = {tag for case in self.cases for tag in case.info.tags}
        for tag in selection.tags:
            if tag not in tags:
                raise UsageError(unknown("tag", tag, tags), code="no_cases")
        if not (cases := self.matching(selection)):
            raise UsageError(f"No case matches the tags {shorten(', '.join(selection.tags))}.", code="no_cases")
        return cases


def _as_id(text: str) -> str:
    """A file's path, as a shell completes it, also names its cases."""
    if text.endswith(SUFFIX):
        return text.removeprefix("./").removeprefix(f"{FOLDER}/").removesuffix(SUFFIX).removesuffix("/index")
    return text.rstrip("/")


def _prefixes(case_id: str) -> Iterator[str]:
    while case_id:
        yield case_id
        case_id = case_id.rpartition("/")[0]


def as_segment(name: object) -> str:
    """One part of an id, which is also a file's name."""
    return re.sub(r"[^\w.-]+", "-", str(name))[:MAX_SEGMENT_CHARS].strip(".-")


def load_suite(project: Project) -> Suite:
    """The eval files as they are on disk now."""
    suite, problems = _load(project)
    if problems:
        raise InvalidError(
            "The evals cannot be loaded:\n" + "\n".join(f"  {each}" for each in problems), code="invalid_evals"
        )
    return suite


def check(project: Project) -> Iterable[Diagnostic]:
    """Warnings, since the agent itself runs all the same."""
    return [evolve(problem, severity="warning") for problem in _load(project)[1]]


def _load(project: Project) -> tuple[Suite, list[Diagnostic]]:
    builder = evolve(builder_for(project), project=evolve(project, diagnostics=[]))
    folder, config = project.root / FOLDER, Config()
    if (file := folder / "evals.config.py").is_file():
        with builder.reporting(file):
            if not isinstance(found := getattr(_execute(file, builder), "config", None), Config):
                raise InvalidError("The file must set `config = Config(...)`, from bdk_evals.")
            config = found
    cases: dict[str, Case] = {}
    found_files = sorted(folder.rglob("*.[pP][yY]"))
    files = [file for file in found_files if not any(part[0] == "." for part in file.relative_to(folder).parts)]
    for file in (each for each in files if each.name.lower().endswith(SUFFIX)):
        with builder.reporting(file):
            for case in _cases_in(file, builder):
                # Ids name files, and some file systems ignore letter case.
                if cases.setdefault(case.info.id.casefold(), case) is not case:
                    raise InvalidError(f"Two cases have the id {case.info.id}.")
    used = {inspect.getfile(inspect.unwrap(body)) for body in {case.definition.body for case in cases.values()}}
    for file in (each for each in files if not each.name.lower().endswith(SUFFIX) and str(each) not in used):
        with builder.reporting(file):
            if re.search(rb"^@case\b", file.read_bytes(), re.MULTILINE):
                raise InvalidError(f"Its cases would never run. End its name with {SUFFIX}, or import them.")
    return Suite(config, list(cases.values())), builder.project.diagnostics


def _execute(file: Path, builder: Builder) -> ModuleType:
    """Run afresh, so that a server sees edits, but among the modules that the agent's tools use."""
    package = ".".join([builder.namespace.name, *file.parent.relative_to(builder.project.root).parts])
    module = ModuleType(f"{package}.{file.stem.replace('.', ' ')}")
    vars(module).update(
        HELPERS, __file__=str(file), __package__=package, __builtins__=builder.namespace.builtins_for(file)
    )
    sys.modules[module.__name__] = module
    exec(compile_file(file), vars(module))
    return module


def _cases_in(file: Path, builder: Builder) -> Iterator[Case]:
    root = builder.project.root
    definitions = dict.fromkeys(each for each in vars(_execute(file, builder)).values() if type(each) is Definition)
    if not definitions:
        raise InvalidError("The file has no case. Put @case above an `async def`.")
    stem = file.name[: -len(SUFFIX)]
    path = [*file.parent.relative_to(root / FOLDER).parts, *([] if stem == "index" else [stem])]
    for definition in definitions:
        info = CaseInfo(
            id="/".join([*path, as_segment(definition.id or "") or definition.body.__name__]),
            description=definition.description or inspect.getdoc(definition.body) or "",
            tags=list(definition.tags),
            file=builder.relative(file),
            repeats=definition.repeats,
        )
        if definition.table is None:
            yield Case(info, definition)
            continue
        for number, row in enumerate(_rows(definition.table, file, root)):
            name = row.get("id")
            row_id = as_segment("" if name is None else name) or f"{number:04}"
            tags = row.get("tags") or []
            tags = list(map(str, tags)) if isinstance(tags, list) else re.findall(r"[^\s,;]+", str(tags))
            yield Case(evolve(info, id=f"{info.id}/{row_id}", tags=info.tags + tags), definition, row)


def _rows(table: str | PathLike[str] | Iterable[object], file: Path, root: Path) -> list[Row]:
    if not isinstance(table, str | PathLike):
        return as_rows(table)
    for folder in (file.parent, root):
        if (folder / table).is_file():
            return read_table(folder / table)
    raise InvalidError(f"There is no table {table}, beside this file or in the project's folder.")
