from bdk.plugin import (
    AccountSpec,
    CommandSpec,
    GroupSpec,
    OptionsSpec,
    RouterSpec,
    SeamSpec,
    ServiceSpec,
    Setting,
    TargetSpec,
    hookimpl,
)

_COMMANDS = [
    ("login", "Sign in to a control plane.", "login:Login"),
    ("whoami", "Show the active credential.", "login:Whoami"),
    ("logout", "Remove the stored credential.", "login:Logout"),
    ("deploy", "Deploy one or more agents.", "deploy:Deploy"),
    ("deployments", "List deployments.", "deployments:ListDeployments"),
    ("deployment", "Inspect a deployment.", "deployments:ShowDeployment"),
    ("stop", "Stop a deployment.", "deployments:Stop"),
    ("cancel-runs", "Cancel a deployment's runs and reminders.", "deployments:CancelRuns"),
    ("event-repos", "Replace a deployment's event repositories.", "deployments:EventRepos"),
    ("upgrade", "Move a deployment to a release, or roll it back.", "deployments:Upgrade"),
    ("delete", "Delete a deployment.", "deployments:Delete"),
    ("rotate-token", "Replace a deployment's alias token.", "deployments:RotateToken"),
    ("secrets set", "Set a deployment's secrets.", "secrets:SetSecrets"),
    ("secrets list", "List a deployment's secrets.", "secrets:ListSecrets"),
    ("secrets unset", "Remove a deployment's secret.", "secrets:UnsetSecret"),
    ("account list", "List the team's git credentials and MCP connections.", "account:ListAccount"),
    ("account set-git", "Store the team's token for a git host.", "account:SetGit"),
    ("account set-mcp", "Store an MCP connection of the team's.", "account:SetMcp"),
    ("account unset", "Remove a git credential or an MCP connection.", "account:Unset"),
    ("account webhook", "Show where repositories send their webhooks.", "account:ShowWebhook"),
    ("hosting serve", "Run the control plane.", "serve:ServePlane"),
    ("hosting keys create", "Make an API key.", "operator:CreateKey"),
    ("hosting keys list", "List API keys.", "operator:ListKeys"),
    ("hosting keys revoke", "Revoke an API key.", "operator:RevokeKey"),
    ("hosting invite", "Make a one-time invitation to sign in.", "operator:Invite"),
    ("hosting oidc", "Set or remove a team's OIDC provider.", "operator:SetProvider"),
]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [
        GroupSpec("secrets", "Manage a deployment's secrets."),
        GroupSpec("account", "Manage the team's credentials and webhooks."),
        GroupSpec("hosting", "Operate a control plane."),
    ]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(name, summary, f"bdk_hosting.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("prod", "bdk_hosting.prod:open_target", "bdk_hosting.prod:OPTIONS", flag="prod")]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    lists = {"serve": "SERVER", "dev": "SERVER", "mcp oauth": "ACCOUNT"}
    return [OptionsSpec(f"hosting {name}", name, f"bdk_hosting.agent.options:{load}") for name, load in lists.items()]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [
        ServiceSpec("hosting-options", "bdk_hosting.agent.serving:check_options", "server"),
        ServiceSpec("account-github", "bdk_hosting.agent.serving:github", part="channels"),
        ServiceSpec("event-relay", "bdk_hosting.agent.serving:relay", leased=True, part="channels"),
    ]


@hookimpl
def bdk_seams() -> list[SeamSpec]:
    return [SeamSpec("mcp.account", "bdk_hosting.mcp_account:open_account")]


@hookimpl
def bdk_accounts() -> list[AccountSpec]:
    return [AccountSpec("hosting", "bdk_hosting.credentials:find_account", "bdk_hosting.commands.login:offer")]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("hosting-login", "bdk_hosting.plane.login_routes:router", "control-plane", public=True),
        RouterSpec("hosting-deployments", "bdk_hosting.plane.deployment_routes:router", "control-plane"),
        # Forges and deployments have no member's key, so each route authenticates for itself.
        RouterSpec("hosting-team", "bdk_hosting.plane.team_routes:router", "control-plane", public=True),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    from bdk_hosting.settings import ALL

    return ALL
