import hmac


def signature(body: bytes, secret: str) -> str:
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


def webhook_headers(event: str, delivery: str, body: bytes, secret: str | None) -> dict[str, str]:
    headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery}
    return headers | {"X-Hub-Signature-256": signature(body, secret)} if secret else headers
