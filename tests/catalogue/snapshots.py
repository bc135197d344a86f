"""All that a command could have changed in a folder, as a value to compare."""

import sqlite3
import stat
from contextlib import closing

COMPANIONS = ("-wal", "-shm", ".log")
"""What SQLite keeps beside an open database, and the servers' own logs."""


def contents(folder):
    found = {}
    for path in folder.rglob("*"):
        if "__pycache__" in path.parts or path.name.endswith(COMPANIONS):
            continue
        name, mode = str(path.relative_to(folder)), path.lstat().st_mode
        found[name] = mode
        if stat.S_ISREG(mode):
            data = path.read_bytes()
            found |= _tables(name, path) if data.startswith(b"SQLite format 3\0") else {name: (mode, data)}
    return found


def _tables(name, path):
    with closing(sqlite3.connect(path, timeout=60)) as database:
        tables = [table for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {f"{name}: {table}": database.execute(f'SELECT * FROM "{table}"').fetchall() for table in tables}


def changes(before, after):
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
