from bdk_hosting.checkout import find_checkout
from tests.hosting.git_server import git


def test_a_branch_is_ahead_until_it_is_pushed(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(tmp_path, "init", "-q", "-b", "main", "work")
    work = tmp_path / "work"
    git(work, "commit", "--allow-empty", "-m", "First")
    git(work, "remote", "add", "origin", "../remote.git")
    assert find_checkout(work).is_ahead
    git(work, "push", "origin", "main")
    assert not find_checkout(work).is_ahead
    git(work, "commit", "--allow-empty", "-m", "Second")
    assert find_checkout(work).is_ahead
