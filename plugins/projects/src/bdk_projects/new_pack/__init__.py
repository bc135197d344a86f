"""What `bdk plugins new` writes."""

from pathlib import Path

from bdk import registry
from bdk_projects import scaffold
from bdk_projects.template import Template


def files(name: str) -> dict[str, str]:
    word = name.replace("-", "_")
    answers = {
        "name": name,
        "module": f"bdk_{word}",
        "class": word.title().replace("_", ""),
        "variable": word.upper(),
        "version": registry.version(),
    }
    rendered = scaffold.render(Template(Path(__file__).with_name("files")), answers)
    return {path.replace("MODULE", answers["module"]): text for path, text in rendered.items()}
