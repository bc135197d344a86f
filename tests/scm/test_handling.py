"""The rarer decisions, in process. suite.py has the usual ones, through a server."""

from types import SimpleNamespace

import pytest

from bdk.channels import Answer, Message
from bdk.errors import BdkError
from bdk.sessions import Approval, Session
from bdk.store import Put, Record
from bdk_scm import CheckEvent, CommentEvent, Forge, IssueEvent, OtherEvent, PullRequestEvent, PushEvent
from bdk_scm.channel import Handler
from bdk_scm.handling import Access, Handling
from bdk_scm.model import PullRequest, User
from bdk_scm.text import tagged

WRITER, STRANGER, ME, CI = User("wanda"), User("stan"), User("me"), User("ci[bot]", bot=True)


class World:
    """The forge and the store of one conversation."""

    authenticated, hidden = True, Forge.hidden
    head, author, record, session = "b", "wanda", None, None

    async def me(self):
        return ME

    async def can_write(self, repo, user):
        return user.login in ("wanda", "me")

    async def pull_request(self, repo, number):
        return PullRequest(repo=repo, number=number, head_sha=self.head, author=self.author)

    async def get(self, namespace, key):
        return self.record

    async def handle(self, event, handler=lambda event: "Go", *, users=(), anyone=False, shared_account=False):
        ctx = SimpleNamespace(host=SimpleNamespace(store=self), session=self.session)
        handling = Handling(self, Access(frozenset(users), frozenset(), anyone, shared_account), ctx, "key", False)
        actions = await handling.run(event, [Handler(event.topic, handler, False)])
        for action in actions:
            if isinstance(action, Put):
                self.record = Record("key", action.value, 1)
            elif isinstance(action, Message):
                self.session = Session(session_id="s", principal="p", attributes=action.attributes)
        return [action for action in actions if not isinstance(action, Put)]


def event(kind, sender=WRITER, **fields):
    return kind(name="event", repo="a/b", number=1, sender=sender, **fields)


def pull(action="updated", head="b", **fields):
    return event(PullRequestEvent, action=action, head_sha=head, **fields)


def comment(body, sender=WRITER, **fields):
    return event(CommentEvent, sender, action="created", id="1", body=body, **fields)


async def test_a_late_delivery_never_takes_the_review_back_to_an_older_head():
    world = World()
    (first,) = await world.handle(pull(head="a"))
    assert (first.attributes["scm"]["head_sha"], "moved to b" in first.text) == ("b", True)
    assert await world.handle(pull(head="a")) == []


async def test_an_event_without_a_repository_asks_the_forge_nothing():
    world, seen = World(), []
    world.me = world.can_write = None
    await world.handle(OtherEvent(name="member", repo="", sender=WRITER), lambda event: seen.append(event.name) or "Go")
    assert seen == ["member"]


async def test_a_delivery_that_is_ahead_of_the_api_is_believed():
    (message,) = await World().handle(pull(head="c", previous_sha="b"))
    assert (message.attributes["scm"]["head_sha"], message.text) == ("c", "Go")


async def test_one_event_for_commits_and_edits_is_told_apart():
    world, seen = World(), []
    for head, draft in [("a", True), ("a", True), ("a", False), ("b", False)]:
        await world.handle(pull(head=head, draft=draft, maybe_edit=True), lambda pr: seen.append(pr.action))
    assert seen == ["updated", "edited", "ready", "updated"]


@pytest.mark.parametrize(("author", "turns"), [("wanda", 1), ("stan", 0)])
async def test_a_check_is_trusted_as_far_as_the_pull_requests_author(author, turns):
    world = World()
    world.author = author
    assert len(await world.handle(event(CheckEvent, CI, title="lint", state="failure", head_sha="b"))) == turns


@pytest.mark.parametrize("access", [{"users": ["stan"]}, {"anyone": True}])
async def test_an_admitted_stranger_starts_turns_but_answers_no_approval(access):
    world = World()
    world.session = Session(session_id="s", principal="p", approvals=[Approval(call_id="c", tool_name="t", args={})])
    assert [type(action) for action in await world.handle(comment("approve", STRANGER), **access)] == [Message]


async def test_an_answer_may_name_one_of_several_calls():
    world, waiting = World(), [Approval(call_id=name, tool_name="t", args={}) for name in ("c1", "c2")]
    world.session = Session(session_id="s", principal="p", approvals=waiting)
    assert await world.handle(comment("@bot approve c2")) == [Answer(call_id="c2", approved=True, principal="wanda")]
    (denied,) = await world.handle(comment("deny c1 Too soon"))
    assert (denied.call_id, denied.approved, denied.reason) == ("c1", False, "Too soon")
    assert await world.handle(comment("approve later"), lambda event: None) == []


async def test_a_shared_account_is_heard_except_for_what_the_agent_posted():
    bodies = "Typed by hand", tagged("Posted", ["marker"], Forge)
    assert [len(await World().handle(comment(body, ME), shared_account=True)) for body in bodies] == [1, 0]


@pytest.mark.parametrize(("closed", "prompts"), [(False, ["Go"]), (True, [])])
async def test_a_strangers_issue_waits_unless_it_is_closed(closed, prompts):
    world = World()
    assert await world.handle(event(IssueEvent, STRANGER, action="opened")) == []
    if closed:
        await world.handle(event(IssueEvent, action="closed"), lambda issue: None)
    released = await world.handle(comment("Hello", on_pull_request=False), lambda event: None)
    assert [message.text for message in released] == prompts


@pytest.mark.parametrize(("handler", "message"), [(lambda pr: pr.typo, "AttributeError"), (lambda pr: 1, "not int")])
async def test_a_handlers_bug_is_named_and_not_retried(handler, message):
    with pytest.raises(BdkError, match=message) as raised:
        await World().handle(pull(), handler)
    assert raised.value.kind != "transient"


@pytest.mark.parametrize(("branch", "turns"), [("bdk/fix", [0, 0, 1]), ("fix", [1, 1, 1])])
async def test_on_a_shared_account_the_agents_own_branches_start_no_turn(branch, turns):
    pushed = PushEvent(name="push", repo="a/b", sender=ME, ref=f"refs/heads/{branch}", after="b")
    events = [pushed, *(pull(action, sender=ME, head_ref=branch) for action in ("opened", "merged"))]
    assert [len(await World().handle(each, shared_account=True)) for each in events] == turns
