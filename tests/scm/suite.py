"""How an agent behaves on any forge. Run it with `class TestMyForge(ForgeSuite): stand_in = MyStandIn`."""

import json
import re
from contextlib import contextmanager

import httpx
import pytest

from bdk.testing import ScriptedModel, call, serve, write_project
from tests.scm.standin import AGENT, BOT, LISTED_BOT, STRANGER, TOKEN, WRITER, Hook, until

CHANNEL = """
import json, os
from bdk.channels import Caps
{channel_import}

channel = Channel(
    enable=["pr_approve", "pr_merge", "pr_request_reviewers", "repo_push_branch", "repo_open_pull_request"],
    needs_approval=["pr_merge"],
    bots=["deps-bot"],
    push_delay=0.01,
    caps=Caps(per_conversation=4),
)

def seen(*facts):
    with open(os.environ["SEEN"], "a") as file:
        print(json.dumps(facts), file=file)

@channel.on_pull_request
def review(pr):
    seen(pr.number, pr.action, pr.author)
    if pr.action in ("opened", "updated", "merged"):
        return f"Review {{pr.number}} at {{pr.head_sha}}"

@channel.on_comment
async def answer(comment, ctx):
    seen(comment.number, "comment", comment.author)
    return comment.body if comment.body.endswith("?") else None

@channel.on_push
def pushed(push):
    return f"Pushed to {{push.branch}}"
"""
OWN_TOOL = '''
from bdk import Context, tool
from bdk_scm import bound

@tool(effect="read")
async def owners(ctx: Context) -> str:
    """Who owns the code."""
    return f"{bound(ctx).number} {await bound(ctx).read_file('OWNERS', at='base')}"
'''
FINDING = {"path": "app.py", "line": 2, "body": "Two is not 22."}


class Rig:
    """A stand-in, a scripted model, and a project that `running` serves."""

    def __init__(self, forge, folder, model, provider):
        self.forge, self.folder, self.model = forge, folder, model
        self.env = {**provider.env, **forge.env, "SEEN": str(folder / "seen")}
        self.http = httpx.Client(headers={"Authorization": "Bearer operator"}, timeout=60, trust_env=False)
        files = {
            "bot/instructions.md": "Review pull requests.",
            "bot/agent.py": 'from bdk import Agent\nagent = Agent(tools=["read", "write"])',
            "bot/channels/forge.py": CHANNEL.format(channel_import=forge.channel_import),
            "bot/tools/owners.py": OWN_TOOL,
            "seen": "",
        }
        write_project(folder, files)

    @contextmanager
    def running(self):
        with serve(self.folder, "--bearer-token", "operator", env=self.env) as self.server:
            yield self

    def deliver(self, hook):
        return self.http.post(f"{self.server.url}/v1/channels/forge", content=hook.body, headers=hook.headers)

    def get(self, path):
        return self.http.get(self.server.url + path).raise_for_status().json()

    def announce(self, pull, action="opened", sender=None):
        self.deliver(self.forge.pull_hook(pull, action, sender or pull.author)).raise_for_status()
        return pull

    def say(self, pull, author, text, **place):
        note = self.forge.note(pull, author, text, **place)
        self.deliver(self.forge.comment_hook(pull, note)).raise_for_status()
        return note

    def queues(self):
        details = self.get("/v1/health")["services"]["channels"]
        return [details[name] for name in ("inbox", "outbox")]

    def settle(self):
        """Wait until every delivery, turn and reply is done. Work moves inbox, session, outbox, so look in turn."""

        def quiet():
            if self.queues()[0]["waiting"]:
                return False
            busy = any(each["status"] in ("queued", "running") for each in self.get("/v1/sessions")["sessions"])
            return not busy and not self.queues()[1]["waiting"]

        until(quiet)
        assert self.get("/v1/parked")["items"] == []

    def reviewed(self, *script, **details):
        self.model.add(*script)
        pull = self.announce(self.forge.open(**details))
        self.settle()
        return pull

    def updated(self, pull, *script, files=None):
        self.model.add(*script)
        self.forge.push(pull, files)
        self.announce(pull, "updated")
        self.settle()

    def seen(self, pull):
        rows = map(json.loads, (self.folder / "seen").read_text().splitlines())
        return [tuple(row[1:]) for row in rows if row[0] == pull.number]

    def results(self, count):
        """The last tool results that the model saw."""
        return [message.text for message in self.model.requests[-1].messages[-count:]]


@contextmanager
def rigged(stand_in, folder):
    model = ScriptedModel()
    with stand_in(folder / "forge") as forge, model.serve() as provider:
        rig = Rig(forge, folder / "agent", model, provider)
        with rig.http:
            yield rig


def texts(notes):
    """What people see: a comment without its last, hidden line."""
    return [note.body.rpartition("\n\n")[0] for note in notes]


class Rigged:
    stand_in = None

    @pytest.fixture(scope="class")
    @classmethod
    def shared(cls, tmp_path_factory):
        with rigged(cls.stand_in, tmp_path_factory.mktemp("suite")) as rig, rig.running():
            yield rig

    @pytest.fixture
    def rig(self, shared):
        shared.model.requests.clear()
        shared.forge.after_answer = None
        return shared


class ForgeSuite(Rigged):
    def test_a_review_reads_the_change_and_posts_findings_a_status_and_a_summary(self, rig):
        reads = [call("pr_details"), call("pr_files"), call("pr_diff"), call("repo_read_file", path="OWNERS")]
        removed = {"path": "OWNERS", "line": 1, "side": "old", "body": "Keep the owner."}
        findings = [FINDING, removed, {**FINDING, "line": 99}]
        writes = [call("pr_review", findings=findings), call("pr_set_status", state="failure", description="Two")]
        pull = rig.reviewed([*reads, call("owners"), *writes], "Two problems.")

        details, files, diff, owners, base_owners, review, _ = rig.results(7)
        assert json.loads(details).items() >= {"title": pull.title, "author": WRITER, "head_sha": pull.head}.items()
        assert "modified app.py +2 -1" in files
        assert "2 -two = 2\n2 +two = 22\n3 +three = 3" in diff
        assert (owners, base_owners) == ("stan\n", f"{pull.number} wanda\n")
        assert json.loads(review)["refused"] == ["app.py:99 is not a line of the diff"]
        places = [(note.path, note.line, note.old_line) for note in pull.findings]
        assert places == [("app.py", 2, None), ("OWNERS", None, 1)]
        assert list(rig.forge.statuses[pull.head].values()) == ["failure"]
        assert texts(pull.said) == ["Two problems."]

    def test_a_new_review_edits_the_one_summary_and_repeats_no_finding(self, rig):
        pull = rig.reviewed(call("pr_review", findings=[FINDING]), "First.")
        copied = rig.forge.note(pull, STRANGER, pull.said[0].body)
        again = [{**FINDING, "line": 3, "body": "Reworded: 22 is wrong."}, {**FINDING, "line": 1, "body": "Why?"}]
        moved = {"app.py": "zero = 0\none = 1\ntwo = 22\nthree = 3\n"}
        rig.updated(pull, call("pr_review", findings=again), "Second.", files=moved)

        assert texts(pull.said) == ["Second."]
        assert texts([copied]) == ["First."]
        assert texts(pull.findings) == ["Two is not 22.", "Why?"]
        assert "First." in [message.text for message in rig.model.requests[-1].messages]

    def test_a_bad_signature_starts_nothing_and_a_duplicate_counts_once(self, rig):
        pull = rig.forge.open()
        hook = rig.forge.pull_hook(pull, "opened", WRITER)
        proof = re.compile("signature|token", re.IGNORECASE)
        unsigned = {name: value for name, value in hook.headers.items() if not proof.search(name)}
        wrong = {name: value[:-4] + "0000" for name, value in hook.headers.items()} | unsigned
        assert [rig.deliver(Hook(headers, hook.body)).status_code for headers in (unsigned, wrong)] == [401, 401]
        rig.settle()
        assert rig.seen(pull) == []

        rig.model.add("Once.")
        assert [rig.deliver(hook).json()["accepted"] for _ in range(2)] == [1, 0]
        rig.settle()
        assert (rig.seen(pull), texts(pull.said)) == ([("opened", WRITER)], ["Once."])

    def test_a_stranger_starts_no_turn(self, rig):
        pull = rig.reviewed(author=STRANGER)
        assert (rig.seen(pull), rig.model.requests, pull.said) == ([("opened", STRANGER)], [], [])

    def test_it_ignores_itself_and_bots_that_are_not_listed(self, rig):
        pull = rig.reviewed("Hello, bot.", author=LISTED_BOT)
        rig.say(pull, AGENT, "Am I talking to myself?")
        if rig.forge.marks_bots:
            rig.say(pull, BOT, "Shall we loop?")
        rig.settle()
        assert [action for action, _ in rig.seen(pull)] == ["opened"]
        assert len(rig.model.requests) == 1

    def test_a_question_gets_its_own_answer_in_its_own_thread(self, rig):
        pull = rig.reviewed("Summary.")
        rig.model.add([call("pr_comments"), call("pr_comment", body="Looking.")], "Because.")
        rig.say(pull, WRITER, "Why?")
        rig.settle()
        assert re.search(r"Summary\.\n--- wanda\nWhy\?", rig.results(2)[0])
        rig.model.add("Here.")
        asked = rig.say(pull, WRITER, "And here?", path="app.py", line=2)
        rig.settle()
        assert texts(pull.said)[:3] == ["Summary.", "Looking.", "Because."]
        assert texts(note for note in pull.notes if note.parent == asked.id) == ["Here."]

    def test_only_writers_answer_approvals(self, rig):
        pull = rig.reviewed(call("pr_merge"))
        assert "I need approval to run `pr_merge`" in pull.said[0].body
        rig.say(pull, STRANGER, "approve")
        rig.say(pull, WRITER, "I cannot approve this yet.")
        rig.settle()
        assert len(rig.model.requests) == 1

        rig.model.add(call("pr_merge"), "Merged it.")
        rig.say(pull, WRITER, "deny Not on a Friday")
        until(lambda: len(pull.said) == 2)
        assert "Not on a Friday" in rig.results(1)[0]
        assert pull.state == "open"
        rig.say(pull, WRITER, "Approve\r\n")
        until(lambda: len(pull.said) == 3)
        assert pull.state == "merged"

    def test_it_approves_and_requests_reviewers_when_allowed(self, rig):
        pull = rig.reviewed([call("pr_approve"), call("pr_request_reviewers", logins=[f"@{STRANGER}"])], "Fine.")
        assert (pull.approvals, pull.reviewers) == ([AGENT], [STRANGER])

    def test_a_long_summary_is_split_and_a_shorter_one_clears_the_rest(self, rig):
        paragraphs = [f"{index}{'x' * (rig.forge.max_chars * 2 // 3)}" for index in range(2)]
        pull = rig.reviewed("\n\n".join(paragraphs))
        assert texts(pull.said) == paragraphs
        rig.updated(pull, "Short.")
        assert texts(pull.said) == ["Short."]

    def test_a_models_text_mentions_no_group(self, rig):
        mention = rig.forge.group_mention
        pull = rig.reviewed(call("pr_review", findings=[{**FINDING, "body": mention}]), f"{mention}\n\n`{mention}`")
        defused = mention.replace("@", "@\u200b")
        assert texts(pull.findings + pull.said) == [defused, f"{defused}\n\n`{mention}`"]

    def test_a_checkout_leaves_no_token_and_its_changes_become_a_pull_request(self, rig):
        edit = [call("repo_checkout"), call("write", path="repo/NEWS", content="Three!\n"), call("repo_checkout")]
        push = call("repo_push_branch", branch="news", message="Add news")
        pull = rig.reviewed([*edit, push, call("repo_open_pull_request", branch="news", title="News")], "Opened.")

        assert rig.results(2)[0].startswith("Pushed"), rig.results(5)
        opened = rig.forge.pulls[pull.number + 1]
        assert (opened.branch, opened.base, opened.title) == ("bdk/news", pull.branch, "News")
        assert rig.forge.git("diff", "--name-status", pull.head, "bdk/news") == b"A\tNEWS\n"
        assert rig.forge.tip("bdk/news^") == pull.head
        (checkout,) = (news.parent for news in rig.folder.rglob("NEWS"))
        assert sorted(file.name for file in checkout.iterdir()) == ["NEWS", "OWNERS", "app.py"]
        kept = (file.read_bytes() for file in (rig.folder / ".bdk").rglob("*") if file.is_file())
        assert not any(TOKEN.encode() in content for content in kept)

    def test_a_merge_and_a_push_start_turns_bound_to_their_commits(self, rig):
        pull = rig.reviewed("Summary.")
        pull.state = "merged"
        rig.model.add("Released.")
        rig.announce(pull, "merged")
        rig.settle()
        assert texts(pull.said) == ["Summary.", "Released."]

        rig.model.add(call("repo_read_file", path="OWNERS"), "Noted.")
        rig.deliver(rig.forge.push_hook(pull.branch, rig.forge.main, pull.head, WRITER))
        rig.settle()
        assert rig.results(1) == ["stan\n"]
        assert "pr_diff" not in [tool.name for tool in rig.model.requests[-1].tools]

    @pytest.mark.heavy
    def test_a_reply_is_posted_once_across_a_crash(self, tmp_path):
        with rigged(self.stand_in, tmp_path) as rig:
            pull = rig.forge.open()

            def crash_before_the_answer(_):
                if pull.said:
                    rig.server.process.kill()
                    rig.server.process.wait()

            with rig.running():
                rig.model.add("Just once.")
                rig.forge.after_answer = crash_before_the_answer
                rig.say(pull, WRITER, "Are you there?")
                until(lambda: rig.server.process.returncode)
            rig.forge.after_answer = None
            with rig.running():
                rig.settle()
            assert (texts(pull.said), len(rig.model.requests)) == (["Just once."], 1)
