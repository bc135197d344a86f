from bdk.plugin import ChannelSpec, CommandSpec, GroupSpec, Setting, hookimpl

CLOUD_API = "https://api.bitbucket.org/2.0"

WEBHOOK_SECRET = Setting("BITBUCKET_WEBHOOK_SECRET", "Verifies Bitbucket's deliveries.", secret=True)
TOKEN = Setting("BITBUCKET_TOKEN", "A token for Bitbucket's API.", secret=True)
EMAIL = Setting("BITBUCKET_EMAIL", "On Cloud, the email of the account whose API token that is.")
ACCOUNT = Setting("BITBUCKET_ACCOUNT_UUID", "On Cloud, the account of an access token that may not ask for its own.")
BASE_URL = Setting("BITBUCKET_API_BASE_URL", "The address of a Data Center's API.", default=CLOUD_API)

OPERATIONS = {
    "pr list": "List pull requests.",
    "pr get": "Show a pull request.",
    "pr diff": "Show a pull request's diff.",
    "pr comments": "List a pull request's comments.",
    "pr create": "Open a pull request.",
    "pr comment": "Comment on a pull request.",
    "pr review": "Approve a pull request, ask for changes, or take that back.",
    "pr update": "Change a pull request's title or description, or add a reviewer.",
    "pr merge": "Merge a pull request.",
    "pr decline": "Decline a pull request.",
    "repo list": "List repositories.",
    "repo get": "Show a repository.",
    "repo cat": "Show a text file.",
    "branch list": "List branches.",
    "branch create": "Create a branch.",
    "branch delete": "Delete a branch.",
    "tag list": "List tags.",
    "tag create": "Create a tag.",
    "tag delete": "Delete a tag.",
    "commit list": "List commits.",
    "commit get": "Show a commit.",
    "build list": "List a commit's build statuses.",
    "build set": "Set a build status on a commit.",
}

_COMMANDS = [
    *((name, summary, f"operations:{name.replace(' ', '_')}") for name, summary in OPERATIONS.items()),
    ("auth login", "Store a token for a Bitbucket.", "auth:Login"),
    ("auth status", "Show which Bitbucket and token are in use.", "auth:Status"),
    ("auth token-url", "Print where to create a token.", "auth:TokenUrl"),
    ("mcp", "Serve Bitbucket's operations as MCP tools on stdio.", "mcp:Serve"),
    ("replay", "Post Bitbucket webhooks, made from a pull request or saved, to a server.", "replay:ReplayBitbucket"),
    ("events", "List Bitbucket channels, with their URLs and events.", "base:ListBitbucketEvents"),
    ("forward", "Print how to get live Bitbucket webhooks to a local server.", "base:ForwardBitbucket"),
]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [GroupSpec("bitbucket", "Work with Bitbucket, and try its channels.")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(f"bitbucket {name}", text, f"bdk_bitbucket.commands.{load}") for name, text, load in _COMMANDS]


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("bitbucket", "bdk_bitbucket.channel:BitbucketChannel")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [WEBHOOK_SECRET, TOKEN, EMAIL, ACCOUNT, BASE_URL]
