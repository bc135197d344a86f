from bdk.private_files import write_private
from bdk.settings import Setting


def test_a_blank_setting_gives_way(monkeypatch):
    setting = Setting("BDK_X", aliases=("OLD_X",), default="0")
    assert not setting.enabled()
    monkeypatch.setenv("BDK_X", " ")
    monkeypatch.setenv("OLD_X", "yes\r")
    assert (setting.get(), setting.source(), setting.enabled()) == ("yes", "OLD_X", True)


def test_private_files_are_private_whatever_was_there(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    write_private(tmp_path / "link", "new")
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["link", "real"]
