"""Expected failures. Each has a kind for programs to branch on, a code, and one line for people."""

from typing import ClassVar, Literal

ErrorKind = Literal[
    "authentication",
    "authorization",
    "validation",
    "not_found",
    "conflict",
    "transient",
    "permanent",
    "not_implemented",
    "cancelled",
    "unknown_outcome",
    "unsupported",
    "internal",
]


class BdkError(Exception):
    """A failure whose message names the cause and the remedy, so that no traceback is needed."""

    kind: ErrorKind = "permanent"
    default_code: ClassVar[str] = "failed"
    exit_code = 1

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.default_code


class InvalidError(BdkError):
    kind = "validation"
    default_code = "invalid_request"


class UsageError(InvalidError):
    """A command line that cannot be run as typed."""

    default_code = "usage"
    exit_code = 2


class TooLargeError(InvalidError):
    default_code = "too_large"


class UnauthenticatedError(BdkError):
    kind = "authentication"
    default_code = "unauthenticated"


class ForbiddenError(BdkError):
    kind = "authorization"
    default_code = "forbidden"


class NotFoundError(BdkError):
    kind = "not_found"
    default_code = "not_found"


class ConflictError(BdkError):
    kind = "conflict"
    default_code = "conflict"


class UnavailableError(BdkError):
    """The same request may succeed later."""

    kind = "transient"
    default_code = "unavailable"


class OverloadedError(UnavailableError):
    default_code = "overloaded"


class UnsupportedError(BdkError):
    kind = "unsupported"
    default_code = "unsupported"


class InterruptError(BdkError):
    kind = "cancelled"
    default_code = "interrupted"
    exit_code = 130


class InternalError(BdkError):
    kind = "internal"
    default_code = "internal"


class ToolError(Exception):
    """Raise from a tool to give the model this message as an error result, with no traceback in the log."""


def describe(error: BaseException) -> str:
    """One phrase for any exception, without secrets: it goes on to events, models and people."""
    from bdk.redaction import without_secrets

    if isinstance(error, BdkError | ToolError):
        # A tool's refusal can quote a file or a command's output, where `?key=` is only text.
        return without_secrets(str(error), shapes=not isinstance(error, ToolError))
    return without_secrets(f"{type(error).__name__}: {error}") if str(error) else type(error).__name__
