"""Results and failures as documents for programs."""

import json
from typing import Any, Literal

from attrs import frozen

from bdk.cli.console import Console
from bdk.errors import BdkError, ErrorKind, describe
from bdk.registry import version
from bdk.text import printable

Format = Literal["json", "yaml"]


@frozen
class Failure:
    kind: ErrorKind
    code: str
    message: str
    exit_code: int


def encode(value: object, style: Format) -> str:
    import msgspec

    from bdk.wire import to_json

    data = to_json(value)
    try:
        text = msgspec.json.format(msgspec.json.encode(data, enc_hook=str)).decode()
    except UnicodeEncodeError:  # A lone surrogate, as from a file name that is not UTF-8.
        text = json.dumps(data, indent=2, default=str)
    if style == "json":
        return text + "\n"
    import yaml

    # By way of JSON, so that both formats hold the same data. Only YAML's own escapes keep their meaning in YAML.
    return yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=printable(text) == text)


def failure(error: BdkError) -> Failure:
    return Failure(error.kind, error.code, describe(error), error.exit_code)


def write_envelope(console: Console, style: Format, members: dict[str, Any], meta: dict[str, Any]) -> None:
    document = encode({**members, "meta": {"bdkVersion": version(), **meta}}, style)
    console.write_bytes(printable(document).encode())
