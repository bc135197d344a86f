"""Turns a provider's error, in a response or in a stream, into a `ModelError`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from bdk.models import ContextOverflowError, ModelError
from bdk.network import retry_after_seconds

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|input is too long"
    r"|maximum (context|prompt) length|exceeds? (the )?(available |maximum )?context (size|window|length|limit)"
    r"|input token count.{0,40} exceeds|reduce the length of the messages",
    re.IGNORECASE,
)
# Errors inside a stream have no status. These would fail again; any other may not.
_PERMANENT = re.compile(
    r"invalid|authentication|permission|not_found|billing|policy|image|residency|insufficient_quota"
)


def response_error(status: int, headers: Mapping[str, str], body: bytes, hint: str = "") -> ModelError:
    """`headers` must ignore case. What is retried follows OpenAI's and Anthropic's own clients."""
    try:
        labels, message = _explain(msgspec.json.decode(body))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        labels, message = "", body.decode(errors="replace").strip()
    retryable = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in labels
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), retryable)
    text = f"{hint} HTTP {status}{f': {message}' if message else '.'}".lstrip()
    if status == 413 or (status != 429 and _OVERFLOW.search(f"{labels} {message}")):
        return ContextOverflowError(text)
    return ModelError(text, retryable=retryable, retry_after=_retry_after(headers))


def stream_error(error: Any) -> ModelError:
    labels, message = _explain(error)
    text = f"The reply failed midway: {message or labels}"
    if _OVERFLOW.search(f"{labels} {message}"):
        return ContextOverflowError(text)
    refused = re.search(r"\b4(?!08|09|29)\d\d\b", labels) or _PERMANENT.search(labels)
    # Groq's word for a malformed call, which another sample may get right.
    return ModelError(text, retryable=not refused or "tool_use_failed" in labels)


def _explain(error: Any) -> tuple[str, str]:
    """An error's type and code, and its message."""
    if isinstance(error, list) and error:  # Gemini
        error = error[0]
    if isinstance(error, dict) and error.get("error"):
        error = error["error"] if isinstance(error["error"], dict) or "message" not in error else error
    if not isinstance(error, dict):
        return "", str(error)
    labels = " ".join(str(error[field]) for field in ("type", "code") if error.get(field))
    message = str(error.get("message") or error.get("detail") or msgspec.json.encode(error).decode())
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter keeps the cause here
        message = f"{message}: {metadata['raw']}"
    return labels, message


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        wait = retry_after_seconds(headers.get(name, ""))
        if wait is not None and 0 <= wait < math.inf:
            return wait * unit
    return None
