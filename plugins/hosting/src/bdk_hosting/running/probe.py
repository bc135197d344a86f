"""Run in a release's sandbox: validates the project, and prints what it needs as its last line."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from bdk import registry
from bdk.errors import BdkError
from bdk.wire import to_json


@frozen(kw_only=True)
class Needs:
    model: str | None = None
    endpoints: list[str] = Factory(list)
    """What its models and channels talk to: URLs or hosts."""
    egress_domains: list[str] = Factory(list)
    secret_names: list[str] = Factory(list)
    webhooks: list[str] = Factory(list)
    """The channels that verify their own requests."""
    account_connections: list[str] = Factory(list)
    state_format: int = 0


def _listed(channels: Mapping[str, Mapping[str, Any]], key: str) -> list[str]:
    return [entry for details in channels.values() for entry in details.get(key, ())]


def inspect(folder: Path) -> Needs:
    from bdk_runtime.loading.discovery import choose_project
    from bdk_runtime.loading.dotenv import load_env
    from bdk_runtime.loading.loader import load_project, require_valid
    from bdk_runtime.model_choice import choose_model, provider_of
    from bdk_runtime.sqlite.schema import MIGRATIONS

    root = choose_project(folder).root
    load_env(root)
    require_valid(project := load_project(root))
    try:
        model = project.agent.model or choose_model(embedded=False)[0]
    except BdkError as error:
        raise BdkError(f"{error} A deployment gets such variables, and its key, from bdk secrets set.") from None
    models = {each.agent.model or model for each in project.family()}
    urls = [registry.load(find)(name, os.environ) for name in sorted(models) if (find := provider_of(name).endpoint)]
    channels = {name: part.info.details for name, part in project.parts.get("channels", {}).items()}
    parts = [part.info for each in project.family() for kind in each.parts.values() for part in kind.values()]
    hosting = project.info().hosting
    return Needs(
        model=model,
        endpoints=[*urls, *_listed(channels, "egressDomains")],
        egress_domains=list(hosting.egress_domains),
        secret_names=sorted({*hosting.secret_names, *_listed(channels, "secretNames")}),
        webhooks=[name for name, details in channels.items() if details.get("webhook")],
        account_connections=[part.name for part in parts if part.details.get("transport") == "account"],
        state_format=len(MIGRATIONS),
    )


if __name__ == "__main__":
    try:
        print(f"\n{json.dumps(to_json(inspect(Path(sys.argv[1]))))}", flush=True)
    except BdkError as failure:
        print(failure, flush=True)
        os._exit(1)
    os._exit(0)  # The project's code may have left threads running.
