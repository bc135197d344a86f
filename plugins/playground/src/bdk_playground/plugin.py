from bdk.plugin import CommandSpec, OptionsSpec, RouterSpec, hookimpl


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("playground", "Open a running agent's playground.", "bdk_playground.commands:OpenPlayground"),
        CommandSpec("docs", "Read bdk's manual in a browser.", "bdk_playground.commands:ServeDocs"),
    ]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    return [OptionsSpec(f"playground-{name}", name, "bdk_playground.options:SERVE") for name in ("serve", "dev")]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    # The pages hold no data, and must load before they can ask for a token.
    return [
        RouterSpec("playground", "bdk_playground.pages:playground", public=True),
        RouterSpec("playground-api", "bdk_playground.api:router"),
        RouterSpec("agent-index", "bdk_playground.pages:index", scope="server", public=True),
        RouterSpec("docs", "bdk_playground.site:router", scope="server", public=True),
    ]
