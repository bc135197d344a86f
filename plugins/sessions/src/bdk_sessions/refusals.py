from attrs import frozen


@frozen
class Refusal:
    """An error as the HTTP API gives it. `error` is its code."""

    ok: bool
    error: str
    message: str
