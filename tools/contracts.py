"""The import-linter contract that keeps packs installable one by one."""

import re
import tomllib
from pathlib import Path

from importlinter import Contract, ContractCheck, output

ROOT = Path(__file__).parent.parent
LEAVES = {"bdk_hosting", "bdk_cluster"}


def declared_packages(package):
    folder = "core" if package == "bdk" else f"plugins/{package.removeprefix('bdk_')}"
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [requirement for extra in project.get("optional-dependencies", {}).values() for requirement in extra]
    names = re.findall(r"\bbdk-(\w+)", " ".join(project["dependencies"] + extras))
    return {"bdk" if name == "core" else f"bdk_{name}" for name in names} - LEAVES


class DeclaredPacks(Contract):
    def check(self, graph, verbose):
        faults = []
        for module in sorted(graph.modules):
            package = module.partition(".")[0]
            allowed = declared_packages(package)
            for imported in graph.find_modules_directly_imported_by(module):
                other = imported.partition(".")[0]
                if other != package and (other not in allowed or "._" in imported):
                    faults.append(f"{module} imports {imported}")
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)
