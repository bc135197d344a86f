"""The pack's environment variables. `plugin.py` loads this, so it imports nothing but `bdk.plugin`."""

from bdk.plugin import Setting

NO_UPDATE_CHECK = Setting(
    "BDK_NO_UPDATE_CHECK",
    "Turns the daily check for updates off.",
    aliases=("AGENT_SERVE_NO_UPDATE_CHECK", "NO_UPDATE_NOTIFIER", "CI"),
)
CURSOR_KEY = Setting("CURSOR_API_KEY", "The key that convert-automation gives Cursor.", secret=True)
CURSOR_KEY_FILE = Setting("CURSOR_API_KEY_FILE", "A file that holds that key.")
CURSOR_SERVICE_KEY = Setting("CURSOR_SERVICE_ACCOUNT_KEY", "A Cursor team's key, used after those two.", secret=True)
CURSOR_URL = Setting("CURSOR_API_BASE_URL", "Where Automations are fetched.", default="https://api2.cursor.sh")

ALL = [NO_UPDATE_CHECK, CURSOR_KEY, CURSOR_KEY_FILE, CURSOR_SERVICE_KEY, CURSOR_URL]
