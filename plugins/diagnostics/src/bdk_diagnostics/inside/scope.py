"""What a built-in operation works on."""

from typing import TYPE_CHECKING, Annotated, Any

from attrs import frozen
from msgspec import Meta

from bdk.errors import UsageError
from bdk.redaction import redactor
from bdk.schema import plain
from bdk.serving import Mount

if TYPE_CHECKING:
    from bdk_diagnostics.inside.activity import Activity
    from bdk_diagnostics.inside.endpoint import Endpoint

Json = dict[str, Any]
Limit = Annotated[int, Meta(ge=1, le=100)]
Cursor = Annotated[int, Meta(ge=0, le=2**53)]


@frozen
class Scope:
    endpoint: "Endpoint"
    chosen: Mount | None

    @property
    def mount(self) -> Mount:
        if self.chosen is None:
            slugs = ", ".join(agent.slug for agent in self.endpoint.server.agents)
            message = f"The server has several agents: {slugs}. Name one, with --slug or the argument `agent`."
            raise UsageError(message, code="agent_required")
        return self.chosen

    @property
    def activity(self) -> "Activity":
        return self.endpoint.activity[self.mount.slug]


def shown(value: object) -> Any:
    """As JSON data without secrets. This comes before any cut, which could split a secret and so hide it."""
    return redactor.value(plain(value))
