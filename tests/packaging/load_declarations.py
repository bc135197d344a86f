"""Run in a bare environment: imports what every installed pack declares, and prints the packs' names."""

from importlib.util import find_spec
from pkgutil import resolve_name

from bdk.plugin import RouterSpec, TargetSpec
from bdk.registry import installed

for pack in installed().packs:
    assert pack.error is None, f"{pack.name}: {pack.error}"
    for spec in pack.declarations:
        # Only a server imports routers, and it brings the web framework.
        if isinstance(spec, RouterSpec) and not find_spec("fastapi"):
            continue
        if hasattr(spec, "load"):
            resolve_name(spec.load)
        if isinstance(spec, TargetSpec):
            resolve_name(spec.options)
    print(pack.name)
