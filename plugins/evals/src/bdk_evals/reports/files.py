"""Reports as files: the JSON of `--out`, and the folder of artifacts."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from bdk.errors import BdkError
from bdk.events import Event
from bdk.wire import to_json
from bdk_evals.results import CaseResult


def write_file(file: Path, content: bytes) -> None:
    try:
        try:
            file.write_bytes(content)
        except FileNotFoundError:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    except OSError as error:
        raise BdkError(f"Cannot write {file}: {error.strerror}.") from None


def readable_json(data: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(data)) + b"\n"


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        write_file(folder / "results.jsonl", b"")

    def add(self, result: CaseResult, traces: Mapping[str, list[Event]]) -> None:
        data = to_json(result)
        write_file(self.folder / "evals" / f"{result.id}.json", readable_json(data | {"traces": traces}))
        with (self.folder / "results.jsonl").open("ab") as lines:
            lines.write(msgspec.json.encode(data) + b"\n")
