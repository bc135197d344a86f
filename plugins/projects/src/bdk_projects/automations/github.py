"""Git triggers as handlers of a GitHub channel. One with a filter that is not converted starts nothing."""

import re
from collections.abc import Callable, Sequence

from attrs import Factory, define

from bdk.text import shorten
from bdk_projects.automations.draft import Draft, comment, literal
from bdk_projects.automations.export import Node

FILE = "bot/channels/github.py"

_REPO = re.compile(
    r"(?:(?:https?://|ssh://)?(?:[^@/]+@)?(?:www\.)?github\.com[:/])?([\w-]+/[\w.-]+?)(?:\.git)?/?",
    re.IGNORECASE | re.ASCII,
)
_ACTIONS = ("UNSPECIFIED", "OPENED", "PUSHED", "MERGED", "COMMENTED", "DRAFT_OPENED", "LABELED", "UNLABELED")
_CONDITIONS = ("UNSPECIFIED", "FAILURE", "SUCCESS", "ANY")
_CONCLUSIONS = ("UNSPECIFIED", "ANY", "SUCCESS", "FAILURE", "CANCELLED")
_COMMENT_FIELDS = ("commenterAllowlist", "commentContains", "commentContainsIsRegex")


@define
class Handler:
    """All its text is ours, or has been through `literal`."""

    decorator: str
    conditions: list[str]
    prompt: str
    handled: Sequence[str] = ()
    """The event's fields that are accounted for. Any other may be a filter."""
    missing: list[str] = Factory(list)


def convert(triggers: Sequence[Node], draft: Draft, *, filtered: bool) -> None:
    """`filtered` says that a filter prompt guards every trigger."""
    handlers = [text for number, each in enumerate(triggers, 1) if (text := _handler(each, number, draft, filtered))]
    if not handlers:
        return
    draft.files[FILE] = (
        "\n\n\n".join(["from bdk_github import GitHubChannel\n\nchannel = GitHubChannel()", *handlers]) + "\n"
    )
    draft.packs.add("github")
    draft.warnings.append("On GitHub, only people with write access start turns, and answers are posted as comments.")
    draft.steps.append(
        "Put GITHUB_WEBHOOK_SECRET and a GitHub credential in .env.local, and add the webhook that "
        "`bdk github events` describes. To try it on this machine, run `bdk github forward`."
    )


def _handler(trigger: Node, number: int, draft: Draft, filtered: bool) -> str | None:
    git = trigger.node("git")
    kind = next((key for key in git.fields if key in _READERS), None)
    if kind is None:
        draft.warnings.append(f"The git trigger {shorten(', '.join(git.beyond('userAllowlist')))} was not converted.")
        return None
    event = git.node(kind)
    handler, remotes = _READERS[kind](event), event.texts("repo", "repos")
    repos = [found[1].lower() for remote in remotes if len(remote) < 500 and (found := _REPO.fullmatch(remote))]
    if len(repos) < len(remotes):
        draft.warnings.append(f"Git trigger {number} had remotes that are not on github.com. They were dropped.")
        if not repos and not event.texts("orgs"):
            return None
    if event.texts("orgs") or not repos:
        draft.steps.append(
            f"Add each repository to watch to trigger_{number} in {FILE}. Organisations are not watched."
        )
    conditions = [f"event.repo.lower() in {literal(repos)}", *handler.conditions]
    if users := git.texts("userAllowlist"):
        conditions.append(_sent_by(users))
    unknown = [*event.beyond("repo", "repos", "orgs", *handler.handled), *git.beyond(kind, "userAllowlist")]
    missing = [*handler.missing, *unknown, *trigger.beyond("git"), *["filter prompt"] * filtered]
    # A remote may hold a credential.
    shown = {key: value for key, value in event.fields.items() if key not in ("repo", "repos")}
    lines = [comment(kind, shown), f"@channel.{handler.decorator}", f"def trigger_{number}(event):"]
    if missing:
        lines += [f"    {comment('Add these filters below, then delete the next return', missing)}"]
        lines += [f"    {comment('Trigger', {key: trigger.fields[key]})}" for key in trigger.beyond("git")]
        lines.append("    return None")
        draft.warnings.append(
            f"trigger_{number} in {FILE} starts nothing until you add: {shorten(', '.join(missing))}."
        )
    test = "\n        and ".join(conditions)
    return "\n".join(
        [*lines, f"    if (\n        {test}\n    ):", f'        return f"{handler.prompt}"', "    return None"]
    )


def _sent_by(users: list[str]) -> str:
    return f"event.sender.login.lower() in {literal([user.removeprefix('@').lower() for user in users])}"


def _pull_request(event: Node) -> Handler:
    action = event.enum("prAction", "GIT_PULL_REQUEST_ACTION_", _ACTIONS)
    handled = ["prAction", "ignoreDraftPrs", "onlyOnce"]
    if action == "COMMENTED":
        handler = _comment(event, "event.on_pull_request", "event.path is None")
        draft = 'event.raw["issue"].get("draft")'
    elif action in ("LABELED", "UNLABELED"):
        handler = _labels(event, ["pull_request"], [action.lower()])
        draft = 'event.raw["pull_request"].get("draft")'
    else:
        opened = 'event.action in ("opened", "ready")'
        tests = {
            "UNSPECIFIED": [opened if event.flag("onlyOnce") else 'event.action in ("opened", "ready", "updated")'],
            "OPENED": [opened, "not event.draft"],
            "DRAFT_OPENED": ['event.action == "opened"', "event.draft"],
            "PUSHED": ['event.action == "updated"'],
            "MERGED": ['event.action == "merged"'],
        }
        prompt = "The pull request {event.url} is {event.action}."
        handler = Handler("on_pull_request", tests.get(action, []), prompt, (), [] if action in tests else ["action"])
        draft = "event.draft"
    if event.flag("ignoreDraftPrs") and action not in ("OPENED", "DRAFT_OPENED"):
        handler.conditions.append(f"not {draft}")
    handler.handled = [*handler.handled, *handled]
    return handler


def _comment(event: Node, *place: str) -> Handler:
    users = event.texts("commenterAllowlist")
    conditions = ['event.action == "created"', *place, *([_sent_by(users)] if users else [])]
    missing = ["comment text"] if event.text("commentContains") else []
    return Handler(
        "on_comment", conditions, "{event.author} commented at {event.url}: {event.body}", _COMMENT_FIELDS, missing
    )


def _labels(event: Node, names: list[str], actions: list[str]) -> Handler:
    return Handler(
        f"on_other({literal(names or ['issues', 'pull_request'])[1:-1]})",
        [f"event.action in {literal(actions if names else [])}"],
        "Number {event.thread.number} of {event.repo} was {event.action}: {event.raw['label']['name']}",
        ["labelName", "unlabeled", "onAdded", "onRemoved", "pullRequests", "issues"],
        ["label name"] if event.text("labelName") else [],
    )


def _label(event: Node) -> Handler:
    names = _chosen(event, pullRequests="pull_request", issues="issues")
    return _labels(event, names, _chosen(event, onAdded="labeled", onRemoved="unlabeled"))


def _chosen(event: Node, **values: str) -> list[str]:
    return [value for key, value in values.items() if event.flag(key)]


def _push(event: Node) -> Handler:
    branch = event.text("branch").removeprefix("refs/heads/")
    conditions = [f"event.branch == {literal(branch)}" if branch else "event.branch", "not event.deleted"]
    return Handler("on_push", conditions, "{event.after} was pushed to {event.branch} of {event.repo}.", ["branch"])


def _check(event: Node, name: str, outcome: str, handled: list[str]) -> Handler:
    conditions = [f'event.name == "{name}"', 'event.state != "pending"']
    if branch := event.text("branch"):
        conditions.append(f"event.branch == {literal(branch)}")
    prompt = "{event.title} ended in {event.state} on {event.head_sha} of {event.repo}."
    missing = [] if outcome in ("UNSPECIFIED", "ANY") else ["CI conclusion"]
    return Handler("on_check", conditions, prompt, ["branch", *handled], missing)


def _ci(event: Node) -> Handler:
    outcome = event.enum("condition", "GIT_CI_COMPLETION_CONDITION_", _CONDITIONS)
    # Unlike a workflow's conclusion, an unspecified condition is not known to mean any.
    handler = _check(event, "check_suite", "ANY" if outcome == "ANY" else "", ["condition"])
    handler.conditions += [] if event.text("branch") else ["event.number"]
    return handler


def _workflow(event: Node) -> Handler:
    return _check(
        event, "workflow_run", event.enum("conclusion", "GIT_WORKFLOW_RUN_CONCLUSION_", _CONCLUSIONS), ["conclusion"]
    )


def _review(event: Node) -> Handler:
    prompt = "{event.author} reviewed {event.url} ({event.state}): {event.body}"
    return Handler("on_review", [], prompt, ["onApproved", "onChangesRequested", "onCommented"], ["review state"])


def _thread(event: Node) -> Handler:
    actions = _chosen(event, onResolved="resolved", onUnresolved="unresolved")
    prompt = "A review thread on number {event.thread.number} of {event.repo} was {event.action}."
    conditions = [f"event.action in {literal(actions)}"]
    return Handler('on_other("pull_request_review_thread")', conditions, prompt, ["onResolved", "onUnresolved"])


_READERS: dict[str, Callable[[Node], Handler]] = {
    "pullRequest": _pull_request,
    "push": _push,
    "ciCompleted": _ci,
    "workflowRun": _workflow,
    "issueLabeled": lambda event: _labels(event, ["issues"], ["unlabeled" if event.flag("unlabeled") else "labeled"]),
    "label": _label,
    "issueComment": lambda event: _comment(event, "not event.on_pull_request"),
    "pullRequestReviewComment": lambda event: _comment(event, "event.path is not None"),
    "pullRequestReview": _review,
    "reviewThread": _thread,
}
