from bdk.plugin import ChannelSpec, CommandSpec, Setting, hookimpl

CLOUD_API = "https://api.bitbucket.org/2.0"

WEBHOOK_SECRET = Setting("BITBUCKET_WEBHOOK_SECRET", "Verifies Bitbucket's deliveries.", secret=True)
TOKEN = Setting("BITBUCKET_TOKEN", "A token for Bitbucket's API.", secret=True)
EMAIL = Setting("BITBUCKET_EMAIL", "On Cloud, the email of the account whose API token that is.")
ACCOUNT = Setting("BITBUCKET_ACCOUNT_UUID", "On Cloud, the account of an access token that may not ask for its own.")
BASE_URL = Setting("BITBUCKET_API_BASE_URL", "The address of a Data Center's API.", default=CLOUD_API)

_COMMANDS = [
    ("replay", "Post Bitbucket webhooks, made from a pull request or saved, to a server.", "replay:ReplayBitbucket"),
    ("events", "List Bitbucket channels, with their URLs and events.", "base:ListBitbucketEvents"),
    ("forward", "Print how to get live Bitbucket webhooks to a local server.", "base:ForwardBitbucket"),
]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(f"bitbucket {name}", text, f"bdk_bitbucket.commands.{load}") for name, text, load in _COMMANDS]


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("bitbucket", "bdk_bitbucket.channel:BitbucketChannel")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [WEBHOOK_SECRET, TOKEN, EMAIL, ACCOUNT, BASE_URL]
