from bdk.plugin import CommandSpec, SeamSpec, Setting, TemplateSpec, hookimpl
from bdk_projects import settings


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("init", "Create an agent project.", "bdk_projects.commands.init:Init"),
        CommandSpec("info", "Show what a project is made of.", "bdk_projects.commands.info:Info"),
        CommandSpec("validate", "Check a project for mistakes.", "bdk_projects.commands.validate:Validate"),
        CommandSpec("doctor", "Check the installation, settings and project.", "bdk_projects.commands.doctor:Doctor"),
        CommandSpec("manifest", "Print what a deployment needs.", "bdk_projects.commands.manifest:PrintManifest"),
        CommandSpec(
            "convert-automation",
            "Turn a Cursor Automation into a project.",
            "bdk_projects.commands.convert_automation:ConvertAutomation",
        ),
        CommandSpec(
            "install-skills", "Teach coding agents to use bdk.", "bdk_projects.commands.install_skills:InstallSkills"
        ),
        CommandSpec("update", "Update bdk from its source.", "bdk_projects.commands.update:Update"),
        CommandSpec("plugins new", "Create a pack of your own.", "bdk_projects.commands.packs:New"),
        CommandSpec("plugins install", "Add packs to this bdk.", "bdk_projects.commands.packs:Install"),
        CommandSpec("plugins uninstall", "Remove packs from this bdk.", "bdk_projects.commands.packs:Uninstall"),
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


@hookimpl
def bdk_settings() -> list[Setting]:
    return settings.ALL


@hookimpl
def bdk_seams() -> list[SeamSpec]:
    return [SeamSpec("shell.notice", "bdk_projects.upkeep.daily:notice")]
