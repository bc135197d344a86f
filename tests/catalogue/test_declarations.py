"""What the bundled packs declare, without running it."""

import pytest

from bdk import bundled, registry
from bdk.cli.overview import group_summary
from bdk.cli.routing import next_words, summaries
from bdk.plugin import CommandSpec, SlotSpec, TargetSpec


def test_summaries_are_sentences():
    texts = {word: group_summary(word) for word in next_words("")} | summaries()
    assert [name for name, text in texts.items() if not (text[:1].isupper() and text.endswith("."))] == []


@pytest.mark.parametrize(("offer", "kind"), [("command", CommandSpec), ("folder", SlotSpec), ("target", TargetSpec)])
def test_a_missing_pack_can_be_named(offer, kind):
    claims = registry.installed().declared(kind).claims
    # Nothing reads folders without the runtime. A word that has subcommands from another pack counts for its own.
    present = ("core", "runtime") if offer == "folder" else ("core",)
    for word in {name.split()[0] for name in claims}:
        packs = {pack for name in claims if name.split()[0] == word for pack, _ in claims[name]}
        (pack,) = {claims[word][0][0]} if word in claims else packs
        if pack not in present:
            assert f"the bdk-{pack} pack" in (bundled.install_hint(offer, word) or ""), word
