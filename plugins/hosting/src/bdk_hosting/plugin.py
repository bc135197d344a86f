from bdk.plugin import AccountSpec, CommandSpec, RouterSpec, Setting, hookimpl

_COMMANDS = [
    ("login", "Sign in to a control plane", "login:Login"),
    ("whoami", "Show the active credential", "login:Whoami"),
    ("logout", "Remove the stored credential", "login:Logout"),
    ("hosting serve", "Run the control plane", "serve:ServePlane"),
    ("hosting keys create", "Make an API key", "operator:CreateKey"),
    ("hosting keys list", "List API keys", "operator:ListKeys"),
    ("hosting keys revoke", "Revoke an API key", "operator:RevokeKey"),
    ("hosting invite", "Make a one-time invitation to sign in", "operator:Invite"),
    ("hosting oidc", "Set or remove a team's OIDC provider", "operator:SetProvider"),
]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(name, summary, f"bdk_hosting.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_accounts() -> list[AccountSpec]:
    return [AccountSpec("hosting", "bdk_hosting.credentials:find_account", "bdk_hosting.commands.login:offer")]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("hosting-login", "bdk_hosting.plane.login_routes:router", "control-plane", public=True),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    from bdk_hosting.settings import ALL

    return ALL
