"""Links in the manual, and the pages that the source names, lead somewhere."""

import re

import pytest

from tests.manual import DOCS, ROOT

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def prose(file):
    return re.sub(r"^```.*?^```", "", file.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(file):
    headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_one_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:|action:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not path.startswith("../"), "bdk docs bundles nothing from outside docs/"
        assert not anchor or anchors(target).count(anchor) == 1, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)", prose(PAGES[0]))) == {page.name for page in PAGES[1:]}


def test_the_source_names_real_pages():
    files = [*ROOT.glob("core/src/**/*.py"), *ROOT.glob("plugins/*/src/**/*.py"), *ROOT.glob("deploy/*")]
    named = {name for file in files for name in re.findall(r"\bdocs/([\w-]+\.md)", file.read_text("utf-8"))}
    assert named
    assert named <= {page.name for page in PAGES}
