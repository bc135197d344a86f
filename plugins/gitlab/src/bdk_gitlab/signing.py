"""GitLab's two proofs: a signing token, which follows Standard Webhooks, and a secret token, which is sent as it is."""

import base64
import hmac
import time
from contextlib import suppress
from uuid import uuid4

from bdk.channels import Request, same

MAX_SKEW_SECONDS = 300


def is_authentic(request: Request, secret: str) -> bool:
    offered, key = request.header("webhook-signature").split(), _signing_key(secret)
    if not (offered and key):
        return same(request.header("X-Gitlab-Token"), secret)
    at = request.header("webhook-timestamp")
    if not (at.isdecimal() and len(at) < 20 and abs(time.time() - int(at)) <= MAX_SKEW_SECONDS):
        return False
    expected = _signature(key, request.header("webhook-id"), at, request.body)
    return any(same(each, expected) for each in offered)


def delivery_headers(body: bytes, secret: str | None) -> dict[str, str]:
    delivery, at = str(uuid4()), str(int(time.time()))
    headers = {"Idempotency-Key": delivery, "webhook-id": delivery, "webhook-timestamp": at}
    if secret and (key := _signing_key(secret)):
        return headers | {"webhook-signature": _signature(key, delivery, at, body)}
    return headers | {"X-Gitlab-Token": secret} if secret else headers


def _signing_key(secret: str) -> bytes | None:
    if secret.startswith("whsec_"):
        with suppress(ValueError):
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return None


def _signature(key: bytes, delivery: str, at: str, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{delivery}.{at}.".encode() + body, "sha256")).decode()
