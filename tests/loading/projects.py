"""Writes small projects and calls their tools."""

from textwrap import dedent

from bdk.testing import write_project
from bdk_runtime.loading.loader import load_project


def write(root, files):
    files = {"bot/instructions.md": "Be brief.", **files}
    return write_project(root, {name: dedent(text).lstrip("\n") for name, text in files.items() if text is not None})


def load(root, files):
    return load_project(write(root, files))


def load_clean(root, files):
    project = load(root, files)
    assert project.diagnostics == [], project.diagnostics
    return project


def tool_file(name, result="1", imports=""):
    return f'from bdk import tool\n{imports}\n@tool\ndef {name}():\n    "Does it."\n    return {result}\n'


async def call(project, tool_name, /, **arguments):
    tool = project.tools[tool_name]
    return await tool.run(tool.parse(arguments), None)
