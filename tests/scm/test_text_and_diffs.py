import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bdk_scm.diffs import PAGE_CHARS, diff_lines, diff_pages, split_diff
from bdk_scm.findings import Finding, place
from bdk_scm.forge import Forge
from bdk_scm.model import ChangedFile, Comment, User
from bdk_scm.text import ALL_MENTIONS, comment_parts, defuse, tagged, untag
from tests.scm.standin import StandIn

PIECES = [
    "@a/team",
    "&#64;a/team",
    "@a\\/team",
    "/merge",
    "`",
    "```",
    "\n",
    "\r",
    "\n\n",
    " ",
    "> ",
    "\\",
    "|",
    "x" * 30,
]
DIFF_PIECES = [
    *'\n\r\t "\\+-ü\0²',
    *("a/x b/x", '"b/\\303', "\\N{", "\\u12", "\\777", "\n+++ ", "\n--- /dev/null", "\nrename to ", "\nrename from "),
    *("\nBinary files", "\n@@ ", "\n@@ -1 +1 @@", "\n@@ -" + "9" * 5000 + " +1 @@"),
]


class Strict(Forge):
    max_chars = 300
    quick_actions = True


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_no_part_mentions_a_team_or_runs_an_action(text):
    for part in comment_parts(text, Strict):
        assert len(tagged(part, ["x" * 150], Strict)) <= Strict.max_chars
        assert not re.search(r"^/merge(\s|$)", part.strip(), re.MULTILINE)
        prose = re.sub(r"<code.*?</code>", "", MarkdownIt().render(part), flags=re.DOTALL)
        assert not re.search(r"(?<![a-z])@a/team", prose)


@pytest.mark.parametrize("text", ["Thanks @ann", "`@types/node`", "```py\n@app.get('/')\n```", "a@b.c/d", "/usr/bin"])
def test_harmless_text_is_untouched(text):
    assert defuse(text, Strict) == text


def test_a_forge_whose_groups_look_like_people_defuses_them_all():
    class Groups(Strict):
        mentions = ALL_MENTIONS

    assert defuse("@all and `x`\n\n`@ann`", Groups) == "@\u200ball and `x`\n\n`@ann`"


def test_a_model_cannot_write_a_tag():
    forged = tagged("Hello", ["summary"], Strict)
    assert untag(tagged(forged, ["real"], Strict), Strict) == (forged, ["real"])


def test_gits_own_diff_is_read(tmp_path):
    forge = StandIn(tmp_path)
    files = {"app.py": "one = 1\n--- a\ndiff --git x\n", "ü b/x y.txt": "new", "logo": "\0\1", "empty": ""}
    read = {file.path: file for file in split_diff(forge.diff(forge.open(files=files)))}
    assert {path: (file.status, file.additions, file.patch is None) for path, file in read.items()} == {
        "app.py": ("modified", 2, False),
        "ü b/x y.txt": ("added", 1, False),
        "logo": ("added", 0, True),
        "empty": ("added", 0, False),
    }
    assert [line[:2] for line in diff_lines(read["app.py"].patch)][1:] == [(1, 1), (2, None), (None, 2), (None, 3)]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(DIFF_PIECES), max_size=12).map("".join), max_size=3))
def test_any_text_is_read_as_a_diff(sections):
    text = "".join(f"\ndiff --git {section}" for section in sections)
    files = split_diff(text)
    assert len(files) == len(sections)
    assert {path for page in diff_pages(files) for path in page.paths} == {file.path for file in files}


@given(st.lists(st.lists(st.sampled_from([1, 5000, 60_000]), min_size=1, max_size=5), max_size=5))
def test_pages_hold_the_whole_diff(sizes):
    patches = ["@@ -0,0 +1 @@" + "".join(f"\n+{'§' * size}" for size in lines) for lines in sizes]
    pages = diff_pages([ChangedFile(path=f"f{at}", status="added", patch=patch) for at, patch in enumerate(patches)])
    assert sum(page.text.count("§") for page in pages) == sum(map(sum, sizes))
    assert all(len(page.text) <= PAGE_CHARS + 100 and page.text.startswith(f"=== {page.paths[0]}") for page in pages)


def test_a_files_name_cannot_pass_for_a_heading():
    (page,) = diff_pages([ChangedFile(path="a\n=== b", status="added", patch="")])
    assert page.text == "=== a\\n=== b (added)"


def test_one_review_may_say_two_things_of_a_line_and_one_thing_of_two_but_nothing_twice():
    files = [ChangedFile(path="a", status="added", patch="@@ -0,0 +1,2 @@\n+pass\n+pass")]
    findings = [Finding("a", 1, "Slow"), Finding("a", 1, "Ugly"), Finding("a", 2, "Slow"), Finding("a", 2, "slow ")]
    comments, report = place(findings, files, [], "c0ffee", Strict)
    assert (report.posted, len(report.repeated)) == (["a:1", "a:1", "a:2"], 1)
    own = [Comment(id="1", body=each.body, author=User("me"), path="a") for each in comments]
    assert place(findings, files, own, "c0ffee", Strict)[0] == []
