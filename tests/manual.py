"""Reads the examples out of the manual, so that tests can run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def page(name):
    return (DOCS / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def block(name, language, holding):
    """The one block with this text in it."""
    (found,) = [each for each in blocks(name, language) if holding in each]
    return found


def files(name):
    """The blocks that follow a line ending in "`path`:", or that begin with "# path"."""
    named = re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    commented = re.findall(r"^```\w+\n# (\S+\.py)\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    return dict(named + commented)
