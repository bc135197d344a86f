from base64 import b64encode

from mcp import types

from bdk.sessions import Image
from bdk.testing import ScriptedModel, call, run
from bdk_mcp.serving import ServedTool, ToolServer
from tests.mcp.support import connection, listening, project

PNG, GIF = (b64encode(start + b"...").decode() for start in (b"\x89PNG", b"GIF8"))


async def screenshot(arguments, request):
    file = types.BlobResourceContents(uri="file:///a.gif", mime_type="image/gif", blob=GIF)
    mistyped, broken = (types.ImageContent(data=data, mime_type="image/jpeg") for data in (PNG, "A"))
    return types.CallToolResult(content=[mistyped, broken, types.EmbeddedResource(resource=file)])


def test_a_screenshot_reaches_the_model_and_not_the_log(tmp_path):
    model = ScriptedModel([call("web__screenshot"), "A page."])
    server = ToolServer("web", [ServedTool(name="screenshot", description="Look.", run=screenshot)])
    with listening(server) as url, model.serve() as served:
        project(tmp_path, {"bot/mcp-connections/web.py": connection(f"url={url!r}")})
        done = run("run", "--dir", tmp_path, "--message", "Look", "--json", env=served.env)
    assert done.returncode == 0, done
    *_, result, pictures = model.requests[-1].messages
    assert list(pictures.images) == [Image("image/png", PNG), Image("image/gif", GIF)]
    assert "1 of its images are left out" in result.text
    assert PNG not in done.stdout
