from bdk.plugin import CommandSpec, TemplateSpec, hookimpl


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("init", "Create an agent project.", "bdk_projects.commands.init:Init"),
        CommandSpec("info", "Show what a project is made of.", "bdk_projects.commands.info:Info"),
        CommandSpec("validate", "Check a project for mistakes.", "bdk_projects.commands.validate:Validate"),
        CommandSpec("manifest", "Print what a deployment needs.", "bdk_projects.commands.manifest:PrintManifest"),
    ]


@hookimpl
def bdk_templates() -> list[TemplateSpec]:
    summaries = {
        "default": "An assistant with one tool, to build on.",
        "demo": "A tour: a tool, a skill, an approval and a schedule.",
        "security-reviewer": "Reviews pull requests for exploitable flaws.",
        "thermo-review": "Reviews pull requests for bugs and side effects.",
        "thermo-quality-review": "Reviews the structure of pull requests.",
        "agentic-owners": "Approves low-risk pull requests by a policy, and asks owners for the rest.",
        "agents-md": "Keeps AGENTS.md true as changes merge.",
        "code-wiki": "Keeps a wiki of the code true as changes merge.",
        "security-help": "Answers security questions in Slack from your policies.",
        "triage-jira": "Triages new Jira issues.",
        "triage-linear": "Triages new Linear issues.",
        "grokbot-agents": "Hands work to a coding agent, and follows it up.",
    }
    return [
        TemplateSpec(name, summary, f"bdk_projects.templates:{name.upper().replace('-', '_')}")
        for name, summary in summaries.items()
    ]
