import pytest

from bdk import redaction
from bdk.text import shorten

SECRET = "Z" * 30


@pytest.mark.parametrize("keep_end", [False, True])
@pytest.mark.parametrize("known_from", ["the environment", "the process", "its shape"])
def test_no_cut_shows_a_part_of_a_secret(monkeypatch, known_from, keep_end):
    monkeypatch.setattr(redaction, "redactor", redaction.Redactor())
    if known_from == "the environment":
        monkeypatch.setenv("SOME_TOKEN", SECRET)
    elif known_from == "the process":
        redaction.redactor.learn(SECRET)
    quoted = f"https://me:{SECRET}@host" if known_from == "its shape" else SECRET
    for filler in "x ":
        for length in range(200):
            shown = shorten(filler * length + quoted + filler * length, 20, keep_end=keep_end)
            assert "Z" not in shown
            assert len(shown) <= 20


def test_either_end_is_kept():
    assert [shorten("one\ntwo three", 8, keep_end=end) for end in (False, True)] == ["one two…", "…o three"]
    assert shorten("one\ntwo", 8, keep_end=True) == "one two"
