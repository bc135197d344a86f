"""A self-managed forge's token must not go to the public one. Nothing here makes a request."""

import json

import pytest

from bdk.errors import InvalidError
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.github.standin import GitHubStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.scm.standin import WRITER


@pytest.mark.parametrize(
    ("stand_in", "name"), [(GitHubStandIn, "pull_request"), (GitLabStandIn, ""), (DataCenterStandIn, "")]
)
async def test_a_delivery_from_a_host_that_is_not_configured_is_refused(stand_in, name, tmp_path, monkeypatch):
    with stand_in(tmp_path) as forge:
        payload, imported = json.loads(forge.pull_hook(forge.open(), "opened", WRITER).body), {}
    exec(forge.channel_import, imported)
    for variable, value in forge.env.items():
        monkeypatch.setenv(variable, value)
    channel = imported["Channel"]()
    (event,) = channel.events(name, payload)
    assert await channel.complete(event) == event

    (base_url,) = (variable for variable in forge.env if variable.endswith("BASE_URL"))
    monkeypatch.delenv(base_url)
    with pytest.raises(InvalidError, match=f"Set {base_url}"):
        await channel.complete(event)
