"""Settings that come from the environment.

API_KEY = Setting("BDK_API_KEY", "The control plane's key.", aliases=("CURSOR_API_KEY",), secret=True)
key = API_KEY.get()
"""

import os
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path


class Setting(NamedTuple):
    """A variable and its other names, in order of precedence. A blank one counts as unset."""

    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    secret: bool = False
    default: str | None = None

    def source(self) -> str | None:
        """The name of the variable that is in effect."""
        return next((name for name in (self.name, *self.aliases) if os.environ.get(name, "").strip()), None)

    def get(self) -> str | None:
        return os.environ[name].strip() if (name := self.source()) else self.default

    def enabled(self) -> bool:
        """As a switch: on unless it is unset, `0`, `false`, `no` or `off`."""
        return (self.get() or "0").lower() not in ("0", "false", "no", "off")


SECRET_VARIABLES: set[str] = set()
"""Those that the installed packs and the loaded projects call secret, whatever their names suggest."""

CONFIG_DIR = Setting("BDK_CONFIG_DIR", "The folder of stored credentials.", aliases=("AGENT_SERVE_CONFIG_DIR",))


def config_dir() -> "Path":
    """The user's folder for bdk's own files. It may not exist yet."""
    from pathlib import Path

    if chosen := CONFIG_DIR.get():
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_config_path

    return user_config_path("bdk", appauthor=False)
