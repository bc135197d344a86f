from bdk.plugin import AccountSpec, CommandSpec, RouterSpec, Setting, TargetSpec, hookimpl

_COMMANDS = [
    ("login", "Sign in to a control plane", "login:Login"),
    ("whoami", "Show the active credential", "login:Whoami"),
    ("logout", "Remove the stored credential", "login:Logout"),
    ("deploy", "Deploy one or more agents", "deploy:Deploy"),
    ("deployments", "List deployments", "deployments:ListDeployments"),
    ("deployment", "Inspect a deployment", "deployments:ShowDeployment"),
    ("stop", "Stop a deployment", "deployments:Stop"),
    ("cancel-runs", "Cancel a deployment's runs and reminders", "deployments:CancelRuns"),
    ("event-repos", "Replace a deployment's event repositories", "deployments:EventRepos"),
    ("upgrade", "Move a deployment to a release, or roll it back", "deployments:Upgrade"),
    ("delete", "Delete a deployment", "deployments:Delete"),
    ("rotate-token", "Replace a deployment's alias token", "deployments:RotateToken"),
    ("secrets set", "Set a deployment's secrets", "secrets:SetSecrets"),
    ("secrets list", "List a deployment's secrets", "secrets:ListSecrets"),
    ("secrets unset", "Remove a deployment's secret", "secrets:UnsetSecret"),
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
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("prod", "bdk_hosting.prod:open_target", "bdk_hosting.prod:OPTIONS", flag="prod")]


@hookimpl
def bdk_accounts() -> list[AccountSpec]:
    return [AccountSpec("hosting", "bdk_hosting.credentials:find_account", "bdk_hosting.commands.login:offer")]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("hosting-login", "bdk_hosting.plane.login_routes:router", "control-plane", public=True),
        RouterSpec("hosting-deployments", "bdk_hosting.plane.deployment_routes:router", "control-plane"),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    from bdk_hosting.settings import ALL

    return ALL
