"""The short-lived tokens that the control plane gives for a key. Each serves one bridge, once.

They are kept in memory alone, since a bridge asks for a new one whenever it connects.
"""

import asyncio
import re
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import field, frozen

from bdk.accounts import ControlPlane, Member
from bdk.errors import BdkError, InvalidError, UnauthenticatedError
from bdk_acp.bridge import frames
from bdk_acp.plugin import TOKEN_SECONDS

MAX_SECONDS = 86_400
MAX_UNUSED = 200
"""Of one user. The oldest is forgotten first."""
RECHECK_SECONDS = 15


@frozen
class Grant:
    member: Member
    name: str
    expires: float
    exchange: Mapping[str, Any] = field(repr=False)
    """The request that asked for the token, to check its key again."""


class Tokens:
    def __init__(self, plane: ControlPlane) -> None:
        text = TOKEN_SECONDS.get() or ""
        if not (re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) <= MAX_SECONDS):
            raise InvalidError(f"{TOKEN_SECONDS.name} takes a whole number from 1 to {MAX_SECONDS}.")
        self._plane, self._seconds = plane, int(text)
        self._unused: dict[str, Grant] = {}
        self._latest: defaultdict[tuple[str, str], deque[str]] = defaultdict(deque)

    def issue(self, scope: Mapping[str, Any], name: str) -> frames.Token:
        grant = Grant(self._plane.member(scope), frames.bridge_name(name), time.monotonic() + self._seconds, scope)
        token, latest = f"bdk_bridge_{secrets.token_urlsafe(32)}", self._latest[_owner(grant)]
        self._unused[token] = grant
        latest.append(token)
        if len(latest) > MAX_UNUSED:
            self._unused.pop(latest.popleft(), None)
        return frames.Token(token, self._seconds)

    def redeem(self, token: str, name: str) -> Grant:
        grant = self._unused.pop(token, None)
        if not (grant and grant.name == name and self.holds(grant)):
            message = f"This needs a new token, from POST /v1/bridges/{name}/token."
            raise UnauthenticatedError(message, code="invalid_bridge_token")
        return grant

    def holds(self, grant: Grant) -> bool:
        try:
            self._plane.member(dict(grant.exchange))
        except BdkError:
            return False
        return time.monotonic() < grant.expires


class Lease:
    """One connection's right to stay open."""

    def __init__(self, tokens: Tokens, grant: Grant) -> None:
        self._tokens, self._grant = tokens, grant

    def renew(self, token: str) -> bool:
        with suppress(UnauthenticatedError):
            grant = self._tokens.redeem(token, self._grant.name)
            if _owner(grant) == _owner(self._grant):
                self._grant = grant
                return True
        return False

    async def until_lapsed(self) -> None:
        while self._tokens.holds(self._grant):  # noqa: ASYNC110 - another process revokes keys
            await asyncio.sleep(min(RECHECK_SECONDS, self._grant.expires - time.monotonic()))


def _owner(grant: Grant) -> tuple[str, str]:
    return grant.member.team, grant.member.user
