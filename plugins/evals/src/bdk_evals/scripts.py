"""The model of a scripted case."""

from attrs import evolve

from bdk.models import Deltas, ModelReply, ModelRequest
from bdk.testing.model import ScriptedModel


class Script(ScriptedModel):
    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        """Free unless it names a cost: an unknown price would hide the whole run's, and trip `max_cost_usd`."""
        reply = await super().respond(request, deltas)
        return evolve(reply, cost_usd=reply.cost_usd or 0.0)
