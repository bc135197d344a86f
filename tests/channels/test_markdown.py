import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdk.channels import split_markdown


def units(text):
    return len(text.encode("utf-16-le")) // 2


def test_short_text_is_untouched_and_blank_text_is_nothing():
    assert split_markdown(" a\n", 40) == [" a\n"]
    assert split_markdown(" \n", 40) == split_markdown(" " * 100, 40) == []


def test_cuts_between_paragraphs_and_keeps_a_block_that_fits_whole():
    code = "```py\nx = 1\n\ny = 2\n```"
    assert split_markdown(f"{'a' * 30}\n\n{code}\n\n{'b' * 30}", 40) == ["a" * 30, code, "b" * 30]


@pytest.mark.parametrize(("opener", "closer"), [("```py", "```"), ("~~~~", "~~~~"), ("  ```sh", "  ```")])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_long_code_block_is_closed_and_opened_again(opener, closer, newline):
    lines = [f"    line {number}" for number in range(40)]
    parts = [part.splitlines() for part in split_markdown(newline.join([opener, *lines, closer]), 80)]
    assert len(parts) > 5
    assert {(part[0], part[-1]) for part in parts} == {(opener, closer)}
    assert [line for part in parts for line in part[1:-1]] == lines


def test_a_shorter_fence_inside_a_block_is_code():
    text = "````md\n" + "```\ninner\n```\n" * 20 + "````\n"
    assert all(part.startswith("````md\n") and part.endswith("\n````") for part in split_markdown(text, 60))


def test_a_limit_too_small_to_be_useful_is_refused():
    with pytest.raises(ValueError, match="at least 40"):
        split_markdown("a", 5)


words = st.text("ab é😀", max_size=150)
blocks = st.one_of(words, st.lists(words, max_size=6).map(lambda lines: "\n".join(["```py", *lines, "```"])))


@settings(max_examples=200)
@given(st.lists(blocks, max_size=8), st.integers(40, 200))
def test_parts_fit_lose_nothing_and_leave_no_block_open(blocks, limit):
    text = "\n".join(blocks)
    parts = split_markdown(text, limit)

    def content(text):
        return "".join(text.replace("```py", "").replace("```", "").split())

    assert all(part.strip() and units(part) <= limit and part.count("```") % 2 == 0 for part in parts)
    assert content("\n".join(parts)) == content(text)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(["```", "~~~", "\n", "\r\n", "> ", "- ", " " * 9, "😀" * 11, "x" * 23])),
    st.integers(40, 90),
)
def test_any_text_fits(pieces, limit):
    assert all(units(part) <= limit for part in split_markdown("".join(pieces * 3), limit))
