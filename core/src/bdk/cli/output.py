"""Results and failures as documents for programs."""

import json
from typing import Any, Literal

from bdk.cli.console import Console
from bdk.errors import BdkError
from bdk.registry import version
from bdk.text import printable

Format = Literal["json", "yaml"]


def encode(value: object, style: Format) -> str:
    from bdk.wire import to_json

    data = to_json(value)
    if style == "json":
        return json.dumps(data, ensure_ascii=False, indent=2, default=str) + "\n"
    import yaml

    # By way of JSON, so that both formats hold the same data.
    return yaml.safe_dump(json.loads(json.dumps(data, default=str)), sort_keys=False, allow_unicode=True)


def failure(error: BdkError) -> dict[str, Any]:
    return {"kind": error.kind, "code": error.code, "message": error.message, "exitCode": error.exit_code}


def write_envelope(console: Console, style: Format, members: dict[str, Any], meta: dict[str, Any]) -> None:
    document = encode({**members, "meta": {"bdkVersion": version(), **meta}}, style)
    console.write_bytes(printable(document).encode())
