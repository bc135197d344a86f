"""Packs the installed bdk into wheels again, since no index has them and a release keeps the bdk that built it."""

import base64
import hashlib
import re
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution, distribution
from importlib.util import find_spec
from pathlib import Path

from bdk import registry

_WHEEL = b"Wheel-Version: 1.0\nGenerator: bdk-hosting\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheels(folder: Path) -> dict[str, Path]:
    """By distribution. The same code gives the same paths, which lets uv use its cache."""
    wheels = {}
    for installed, package in _packages():
        stem = f"{re.sub(r'[-_.]+', '_', installed.name).lower()}-{installed.version}"
        files = dict(_contents(installed, package, f"{stem}.dist-info"))
        record = "".join(f"{name},sha256={_hash(content)},{len(content)}\n" for name, content in files.items())
        files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
        wheel = folder / hashlib.sha256(record.encode()).hexdigest()[:16] / f"{stem}-py3-none-any.whl"
        if not wheel.exists():
            wheel.parent.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(draft := wheel.with_suffix(".draft"), "w") as archive:
                for name, content in files.items():
                    archive.writestr(zipfile.ZipInfo(name), content)
            draft.replace(wheel)
        wheels[installed.name] = wheel
    return wheels


def _packages() -> Iterator[tuple[Distribution, str]]:
    """Other packs are borrowed like any library, unless they are editable, and so lie outside the site folders."""
    yield distribution("bdk-core"), "bdk"
    for pack in registry.installed().packs:
        if not pack.error:
            installed, package = pack.entry.dist, pack.entry.module.partition(".")[0]
            editable = re.search(r'"editable":\s*true', installed.read_text("direct_url.json") or "")
            if editable or (package.startswith("bdk_") and installed.version == registry.version()):
                yield installed, package


def _contents(installed: Distribution, package: str, info: str) -> Iterator[tuple[str, bytes]]:
    spec = find_spec(package)
    assert spec
    root = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if file.is_file() and "__pycache__" not in file.parts:
            yield file.relative_to(root.parent).as_posix(), file.read_bytes()
    for name in ("METADATA", "entry_points.txt"):
        if text := installed.read_text(name):
            yield f"{info}/{name}", text.encode()
    yield f"{info}/WHEEL", _WHEEL


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
