"""Where each provider lives, and which variables set it up."""

from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from attrs import frozen

from bdk.errors import InvalidError, UnauthenticatedError

Api = Literal["chat", "responses", "messages"]


@frozen
class Provider:
    prefix: str
    home: str
    """The base URL when none is set."""
    api: Api = "chat"
    price_list: str | None = None
    """Its id in genai-prices."""
    needs_key: bool = True

    @property
    def key_variable(self) -> str:
        return f"{self.prefix.upper()}_API_KEY"

    @property
    def url_variable(self) -> str:
        return f"{self.prefix.upper()}_BASE_URL"

    def base_url(self, environ: Mapping[str, str]) -> str:
        url = environ.get(self.url_variable, "").strip() or self.home
        if not is_web_address(url):
            raise InvalidError(f"{self.url_variable} must be an http or https URL, such as {self.home}.")
        if "@" in urlsplit(url).netloc:
            raise InvalidError(f"{self.url_variable} may not hold a password. Put the key in {self.key_variable}.")
        return url

    def is_home(self, url: str) -> bool:
        """True of the provider's own host, and of the regional ones under it."""
        return f".{urlsplit(url).hostname}".endswith(f".{urlsplit(self.home).hostname}")

    def api_at(self, url: str) -> Api:
        return "chat" if self.api == "responses" and not self.is_home(url) else self.api

    def key(self, environ: Mapping[str, str]) -> str:
        """Empty for a server of the user's own, which may need none."""
        key = environ.get(self.key_variable, "").strip()
        if not key and self.needs_key and self.is_home(self.base_url(environ)):
            raise UnauthenticatedError(
                f"{self.key_variable} is not set. Set it in the environment or in the project's .env file.",
                code="missing_api_key",
            )
        if not (key.isascii() and key.isprintable()):
            raise InvalidError(f"{self.key_variable} holds a line break or another character that no key has.")
        return key


PROVIDERS = {
    provider.prefix: provider
    for provider in (
        Provider("openai", "https://api.openai.com/v1", "responses", "openai"),
        Provider("anthropic", "https://api.anthropic.com", "messages", "anthropic"),
        Provider("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", price_list="google"),
        Provider("groq", "https://api.groq.com/openai/v1", price_list="groq"),
        Provider("ollama", "http://localhost:11434/v1", needs_key=False),
        Provider("openrouter", "https://openrouter.ai/api/v1", price_list="openrouter"),
        Provider("xai", "https://api.x.ai/v1", price_list="x-ai"),
    )
}


def split_name(name: str) -> tuple[Provider, str]:
    """The provider of `prefix/model`, and the model's name there."""
    prefix, _, model = name.partition("/")
    if prefix not in PROVIDERS or not model.strip():
        raise InvalidError(f"{name!r} is not a model. Write provider/name, with one of: {', '.join(PROVIDERS)}.")
    return PROVIDERS[prefix], model


def base_url(name: str, environ: Mapping[str, str]) -> str:
    """The only address that the model `name` talks to, given these variables. Needs no key."""
    return split_name(name)[0].base_url(environ)


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        return False
