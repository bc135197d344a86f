"""The folder that holds an agent's state."""

from pathlib import Path


def make_state_folder(folder: Path) -> None:
    """Private and ignored by git, unless the user chose a folder that already holds other things."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() and (folder.name == ".bdk" or not any(folder.iterdir())):
        try:
            ignore.write_text("*\n")
        except OSError:
            ignore.unlink(missing_ok=True)  # A full disk leaves it empty, and the next start would take it as done.
            raise
        if folder.stat().st_uid == ignore.stat().st_uid:  # A mounted volume may belong to someone else.
            folder.chmod(0o700)
