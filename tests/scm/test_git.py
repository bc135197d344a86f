import pytest

from bdk.errors import BdkError, InvalidError
from bdk_scm.git import fetched, push_changes
from bdk_scm.model import GitRemote
from tests.scm.standin import TOKEN, StandIn


@pytest.fixture
def forge(tmp_path):
    with StandIn(tmp_path / "forge") as forge:
        forge.remote = GitRemote(f"{forge.url}/acme/shop.git", f"Bearer {TOKEN}")
        yield forge


async def check_out(remote, ref, folder):
    async with fetched(remote, ref, folder) as git:
        await git.check_out()
        return await git.commit()


async def push(forge, parent, folder, branch="change"):
    return await push_changes(forge.remote, parent, folder, forge.remote, branch=branch, message="Do", author="me")


async def test_a_push_holds_only_what_was_changed(forge, tmp_path):
    forge.commit("main", {".gitattributes": "* text=auto eol=lf\n*.bat text\n", "run.bat": "a\r\nb\r\n"}, forge.main)
    script = f"commit refs/heads/main\ncommitter W <w@example.com> 1 +0000\ndata 0\nfrom {forge.tip('main')}\n"
    forge.git("fast-import", stdin=f"{script}M 120000 inline link\ndata 2\n..\nM 160000 {'1' * 40} module\n".encode())
    folder = tmp_path / "repo"
    parent = await check_out(forge.remote, "main", folder)
    assert not (folder / "link").is_symlink()
    with pytest.raises(InvalidError, match="nothing to push"):
        await push(forge, parent, folder)

    (folder / "OWNERS").unlink()
    await push(forge, parent, folder)
    assert forge.git("diff", "--name-status", "main", "change") == b"D\tOWNERS\n"


async def test_a_push_is_refused_rather_than_forced_or_misled(forge, tmp_path):
    folder, theirs = tmp_path / "repo", forge.open()
    parent = await check_out(forge.remote, "main", folder)
    (folder / "NEWS").write_text("News")
    with pytest.raises(BdkError, match="git push failed"):
        await push(forge, parent, folder, theirs.branch)
    with pytest.raises(InvalidError, match="cannot be a branch"):
        await push(forge, parent, folder, "bdk/../main")
    (folder / "inner" / ".git").mkdir(parents=True)
    with pytest.raises(InvalidError, match=r"repo/inner holds a \.git"):
        await push(forge, parent, folder)
    assert (forge.tip(theirs.branch), forge.tip("main")) == (theirs.head, parent)


async def test_a_checkout_does_not_follow_a_link_in_its_place(forge, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "repo").symlink_to(tmp_path / "outside")
    await check_out(forge.remote, "main", tmp_path / "repo")
    assert ([*(tmp_path / "outside").iterdir()], (tmp_path / "repo/OWNERS").read_text()) == ([], "wanda\n")
