"""Which model an agent runs on, and the open connections to models."""

import logging
import os

from bdk.bundled import install_hint, pack_hint
from bdk.errors import InvalidError, UnsupportedError
from bdk.models import Model
from bdk.plugin import ModelSpec
from bdk.registry import installed, load

logger = logging.getLogger("bdk.model")
logger.setLevel(logging.INFO)  # Shown without --verbose, and hidden by --quiet.


def choose_model(*, embedded: bool) -> tuple[str, str]:
    """The model for an agent that names none, and why."""
    if name := os.environ.get("BDK_MODEL", "").strip():
        return name, "BDK_MODEL names it"
    providers = [spec for spec in installed().declared(ModelSpec).values() if spec.default]
    keyed = [spec for spec in providers if spec.key and os.environ.get(spec.key, "").strip()]
    if len(keyed) > 1:
        remedy = "Name one in bot/agent.py, as in Agent(model='provider/name'), or in BDK_MODEL."
        keys = " and ".join(str(spec.key) for spec in keyed)
        raise InvalidError(f"The agent names no model, and {keys} are set. {remedy}", code="no_model")
    if keyed:
        return str(keyed[0].default), f"{keyed[0].key} is set"
    if embedded and (keyless := [spec for spec in providers if not spec.key]):
        return str(keyless[0].default), "the agent names no model and no provider's key is set"
    if not any(spec.key for spec in providers):
        problem = "no provider, such as OpenAI, is installed"
        raise InvalidError(f"The agent names no model, and {problem}. {pack_hint('models')}", code="no_model")
    remedy = "Set one, such as OPENAI_API_KEY, or name a model in bot/agent.py or BDK_MODEL."
    raise InvalidError(f"The agent names no model, and no provider's key is set. {remedy}", code="no_model")


def provider_of(name: str) -> ModelSpec:
    prefix, _, rest = name.partition("/")
    providers = installed().declared(ModelSpec)
    if not rest:
        raise InvalidError(f"The model {name!r} is not written as provider/name.", code="no_model")
    if prefix not in providers:
        hint = install_hint("model", prefix) or f"The installed providers are: {', '.join(providers) or 'none'}."
        raise UnsupportedError(f"No installed pack provides the model {name!r}. {hint}", code="no_model")
    return providers[prefix]


class Models:
    def __init__(self, *, embedded: bool, stand_in: Model | None) -> None:
        self._embedded = embedded
        self._stand_in = stand_in
        self._default = "stand-in/model" if stand_in else None
        self._open: dict[str, Model] = {}
        self._environment = dict(os.environ)

    def renewed(self) -> "Models":
        """New ones if keys or addresses may have changed. Otherwise these, as a local model is slow to load."""
        return self if os.environ == self._environment else Models(embedded=self._embedded, stand_in=self._stand_in)

    @property
    def default(self) -> str:
        if self._default is None:
            self._default, reason = choose_model(embedded=self._embedded)
            logger.info("Using the model %s, because %s.", self._default, reason)
        return self._default

    def get(self, name: str) -> Model:
        if self._stand_in:
            return self._stand_in
        if name not in self._open:
            self._open[name] = load(provider_of(name).load)(name)
        return self._open[name]

    async def aclose(self) -> None:
        while self._open:
            await self._open.popitem()[1].aclose()
