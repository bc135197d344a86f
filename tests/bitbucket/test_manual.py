import pytest

from bdk.testing import ScriptedModel, run, serve, write_project
from tests import manual
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.scm.standin import until
from tests.scm.suite import texts


@pytest.mark.heavy
@pytest.mark.parametrize(("kind", "stand_in"), [("bitbucket", DataCenterStandIn), ("gitlab", GitLabStandIn)])
def test_the_docs_agent_reviews_a_replayed_pull_request(kind, stand_in, tmp_path):
    name = {"bitbucket": "Bitbucket", "gitlab": "GitLab"}[kind]
    shown = manual.files("pull-requests.md")["bot/channels/github.py"]
    files = {f"bot/channels/{kind}.py": shown.replace("bdk_github", f"bdk_{kind}").replace("GitHub", name)}
    with stand_in(tmp_path) as forge, ScriptedModel(["Fine."]).serve() as provider:
        files |= {"bot/instructions.md": "Review.", ".env": "\n".join(map("=".join, forge.env.items()))}
        project, pull = write_project(tmp_path / "reviewer", files), forge.open()
        with serve(project, "--mode", "multi", env=provider.env) as server:
            done = run(kind, "replay", "acme/shop#1", "--port", server.url.rpartition(":")[2], cwd=project)
            assert done.returncode == 0, done
            until(lambda: pull.said)
    assert texts(pull.said) == ["Fine."]
    assert f"https://TUNNEL/reviewer/v1/channels/{kind}" in run(kind, "forward", cwd=project).stdout
