"""The suite, with the decisions that no forge makes for itself."""

import threading

from bdk.models import ModelError
from bdk.testing import Gate, Reply, call
from tests.scm.standin import STRANGER, WRITER
from tests.scm.suite import FINDING, ForgeSuite, texts


class ConductSuite(ForgeSuite):
    def test_a_strangers_turn_waits_for_a_maintainers_comment(self, rig):
        pull = rig.reviewed(author=STRANGER)
        rig.say(pull, STRANGER, "Could you review this?")
        rig.updated(pull)
        assert rig.seen(pull) == [("opened", STRANGER), ("comment", STRANGER), ("updated", STRANGER)]
        assert (rig.model.requests, pull.said) == ([], [])

        rig.model.add("Welcome.")
        rig.say(pull, WRITER, "Go ahead.")
        rig.say(pull, WRITER, "Thanks.")
        rig.settle()
        rig.updated(pull)
        assert len(rig.model.requests) == 1
        assert f"Review {pull.number} at {pull.before[:12]}" in rig.results(1)[0]
        assert texts(pull.said) == ["Welcome."]

    def test_rapid_pushes_merge_into_one_turn_on_the_newest_head(self, rig):
        pull, hooks, gate = rig.reviewed("First."), [], threading.Event()
        for _ in range(4):
            rig.forge.push(pull)
            hooks.append(rig.forge.pull_hook(pull, "updated", WRITER))
        # A comment that waits for the forge holds the pushes back, however slowly this machine sends them.
        rig.forge.after_answer = lambda _: gate.wait(60) and None
        rig.model.add("Newest.")
        rig.say(pull, STRANGER, "May I?")
        for hook in hooks:
            rig.deliver(hook)
        gate.set()
        rig.settle()
        assert len(rig.model.requests) == 2
        assert pull.head[:12] in rig.results(1)[0]
        assert texts(pull.said) == ["Newest."]

    def test_a_push_interrupts_the_review_of_the_commit_before(self, rig):
        gate = Gate()
        rig.model.add(Reply("Old.", gate=gate))
        pull = rig.announce(rig.forge.open())
        gate.wait_reached()
        rig.updated(pull, "New.")
        gate.open()
        assert texts(pull.said) == ["New."]

    def test_nothing_is_judged_once_the_head_has_moved(self, rig):
        gate = Gate()
        rig.model.add(Reply(calls=[call("pr_review", findings=[FINDING]), call("pr_approve")], gate=gate), "Stale.")
        pull = rig.announce(rig.forge.open())
        gate.wait_reached()
        rig.forge.push(pull)
        gate.open()
        rig.settle()
        assert all("head moved" in result for result in rig.results(2))
        assert (pull.findings, pull.approvals) == ([], [])
        assert texts(pull.said) == [
            f"I reviewed {pull.before[:12]}, but the head is now {pull.head[:12]}, so I left that review out."
        ]

    def test_a_failed_turn_says_so_without_its_reason(self, rig):
        pull = rig.reviewed(ModelError("The key of account 42 is revoked."))
        assert ["I could not finish this" in note.body and "account 42" not in note.body for note in pull.said] == [
            True
        ]

    def test_the_changes_are_listed_once_for_a_commit(self, rig):
        rig.forge.calls.clear()
        rig.reviewed([call("pr_files"), call("pr_diff")], call("pr_review", findings=[FINDING]), "Read.")
        listings = [each for each in rig.forge.calls if each.path.endswith(("/files", "/diff"))]
        assert len(listings) == 1

    def test_a_push_while_the_changes_are_listed_spoils_them(self, rig):
        pull = rig.forge.open()
        rig.forge.after_answer = lambda each: each.path.endswith(("/files", "/diff")) and rig.forge.push(pull)
        rig.model.add(call("pr_diff"), "Stale.")
        rig.announce(pull)
        rig.settle()
        assert "head moved" in rig.results(1)[0]
