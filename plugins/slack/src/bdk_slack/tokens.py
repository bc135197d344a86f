"""Where an agent's two tokens are kept."""

import re

from attrs import frozen

from bdk.errors import InvalidError, UnauthenticatedError
from bdk.settings import Setting
from bdk_slack.plugin import APP_TOKEN, BOT_TOKEN


@frozen
class Token:
    variable: str
    start: str

    def is_set(self) -> bool:
        return Setting(self.variable).get() is not None

    def fits(self, value: str) -> bool:
        return re.fullmatch(rf"{self.start}[\w-]+", value, re.ASCII) is not None

    def read(self) -> str:
        value = Setting(self.variable).get()
        if value is None:
            raise UnauthenticatedError(f"{self.variable} is not set. Run `bdk slack create`, or add it to .env.local.")
        if not self.fits(value):
            raise UnauthenticatedError(f"{self.variable} must hold one token that starts with {self.start}.")
        return value


@frozen
class Tokens:
    prefix: str

    @property
    def bot(self) -> Token:
        return Token(f"{self.prefix}_{BOT_TOKEN.name}".removeprefix("_"), "xoxb-")

    @property
    def app(self) -> Token:
        return Token(f"{self.prefix}_{APP_TOKEN.name}".removeprefix("_"), "xapp-")


def prefix_of(name: str) -> str:
    """`name` in upper snake case, fit to begin a variable's name."""
    prefix = "_".join(re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).upper())) or "AGENT"
    return f"AGENT_{prefix}" if prefix[0].isdigit() else prefix


def checked_prefix(prefix: str) -> str:
    if not re.fullmatch(r"([A-Za-z][A-Za-z0-9_]*)?", prefix):
        raise InvalidError("A token prefix starts with a letter, and holds only letters, digits and _.")
    return prefix.upper().rstrip("_")


def tokens_for(prefix: str | None, folder_name: str) -> Tokens:
    """With no prefix chosen, the folder's, unless only the plain variables are set."""
    if prefix is not None:
        return Tokens(prefix)
    own, plain = Tokens(prefix_of(folder_name)), Tokens("")
    return plain if plain.bot.is_set() and not (own.bot.is_set() or own.app.is_set()) else own
