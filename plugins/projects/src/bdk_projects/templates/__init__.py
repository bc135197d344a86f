"""The bundled templates. Each one's files are in the folder of its name, over those of any folders in `shared`."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from bdk_projects.template import Question, Template, read_folder

_HERE = Path(__file__).parent
_CHANNELS = {"github": "GitHubChannel", "gitlab": "GitLabChannel", "bitbucket": "BitbucketChannel"}
_REPO = r"[\w.~-]+(/[\w.-]+)+"
_FORGE_QUESTIONS = [
    Question("forge", "Where are the pull requests?", "github", list(_CHANNELS)),
    Question(
        "repos",
        "Which repositories, as owner/name with commas?",
        "all",
        pattern=rf"{_REPO}(\s*,\s*{_REPO})*",
        example="acme/api,acme/web",
    ),
]
_FIRST_STEPS = ["bdk eval", "cat README.md"]


def _files(name: str, *shared: str) -> Callable[[Mapping[str, str]], dict[str, str]]:
    folders = [*(_HERE / "shared" / each for each in shared), _HERE / name]
    return lambda answers: {path: text for folder in folders for path, text in read_folder(folder).items()}


def _on_a_forge(name: str, *shared: str, dependencies: tuple[str, ...] = ()) -> Template:
    def files(answers: Mapping[str, str]) -> dict[str, str]:
        forge, repos = answers["forge"], answers["repos"]
        texts = _files(name, "forge", *shared)(answers)
        texts["README.md"] += "\n" + texts.pop("SETUP.md")
        listed = "None" if repos == "all" else json.dumps([repo.strip() for repo in repos.split(",")])
        channel = texts.pop("bot/channels/forge.py").replace("{{Channel}}", _CHANNELS[forge])
        return texts | {f"bot/channels/{forge}.py": channel.replace("{{repo_list}}", listed)}

    return Template(files, _FORGE_QUESTIONS, dependencies, _FIRST_STEPS)


DEFAULT = Template(
    _HERE / "default",
    dependencies=["tzdata"],
    next_steps=['bdk run --text --message "What time is it in Tokyo?"', "bdk dev"],
)
DEMO = Template(_HERE / "demo", next_steps=[*_FIRST_STEPS, "bdk dev"])

SECURITY_REVIEWER = _on_a_forge("security-reviewer", "review")
THERMO_REVIEW = _on_a_forge("thermo-review", "review")
THERMO_QUALITY_REVIEW = _on_a_forge("thermo-quality-review", "review")
AGENTIC_OWNERS = _on_a_forge("agentic-owners", dependencies=("pyyaml", "wcmatch"))
AGENTS_MD = _on_a_forge("agents-md", "upkeep")
CODE_WIKI = _on_a_forge("code-wiki", "upkeep")

SECURITY_HELP = Template(
    _HERE / "security-help",
    [
        Question(
            "escalate_to",
            "Which Slack channel takes escalations?",
            "#security",
            pattern=r"#[\w-]+|[CG][A-Z0-9]+",
            example="#security",
        )
    ],
    ["markdown-it-py"],
    [*_FIRST_STEPS, "bdk slack create"],
)
TRIAGE_JIRA = Template(
    _files("triage-jira", "triage"),
    # The default can never resolve, so a token cannot go to someone else's site.
    [
        Question(
            "site",
            "Which Jira Cloud site?",
            "your-site.invalid",
            pattern=r"[\w-]+(\.[\w-]+)+",
            example="acme.atlassian.net",
        )
    ],
    ["httpx"],
    _FIRST_STEPS,
)
TRIAGE_LINEAR = Template(_files("triage-linear", "triage"), dependencies=["httpx"], next_steps=_FIRST_STEPS)
GROKBOT_AGENTS = Template(
    _HERE / "grokbot-agents",
    [
        Question("coder", "Which coding agent?", "opencode", ["opencode", "claude", "codex", "cursor"]),
        Question("repository", "Which git checkout does it work in, from the project's folder?", "."),
    ],
    next_steps=[*_FIRST_STEPS, "bdk dev"],
)
