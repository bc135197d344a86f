from pathlib import Path

from bdk.cli.command import Command, Result
from bdk.cli.options import DIR, SLUG
from bdk_runtime.loading.discovery import Location, choose_project, find_projects


class ProjectCommand(Command[Result]):
    """A command that reads the projects under `--dir`."""

    options = [DIR, SLUG]

    @property
    def directory(self) -> Path:
        return self.path_option("dir", ".")

    def project_dir(self) -> Path:
        return self.directory

    def locations(self) -> list[Location]:
        slug = self.option("slug")
        return find_projects(self.directory) if slug is None else [choose_project(self.directory, slug)]
