"""The pack's environment variables."""

from bdk.plugin import Setting

BASE_URL = Setting("BDK_API_BASE_URL", "The control plane's URL.", aliases=("CURSOR_API_BASE_URL",))
API_KEY = Setting("BDK_API_KEY", "The control plane's key.", aliases=("CURSOR_API_KEY",), secret=True)
API_KEY_FILE = Setting("BDK_API_KEY_FILE", "A file that holds that key.", aliases=("CURSOR_API_KEY_FILE",))
SERVICE_KEY = Setting(
    "BDK_SERVICE_ACCOUNT_KEY", "A team's key for automation.", aliases=("CURSOR_SERVICE_ACCOUNT_KEY",), secret=True
)
STATE_ROOT = Setting("BDK_HOSTING_STATE_ROOT", "The control plane's state folder.")
MASTER_KEY = Setting("BDK_HOSTING_KEY", "The key that encrypts a control plane's secrets.", secret=True)
DEPLOYMENT = Setting("BDK_DEPLOYMENT", "The slug of the deployment that this process is. The control plane sets it.")

ALL = [BASE_URL, API_KEY, API_KEY_FILE, SERVICE_KEY, STATE_ROOT, MASTER_KEY, DEPLOYMENT]
