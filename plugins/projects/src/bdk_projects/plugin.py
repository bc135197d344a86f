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
    return [TemplateSpec("default", "An assistant with one tool, to build on.", "bdk_projects.templates:DEFAULT")]
