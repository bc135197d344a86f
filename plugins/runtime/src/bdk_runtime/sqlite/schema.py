"""The tables, as a list of migrations."""


def _track_heads(name: str, when: str, row: str) -> str:
    lane = f"queue = {row}.queue AND lane = {row}.lane"
    return f"""
    CREATE TRIGGER {name} AFTER {when} ON items BEGIN
        DELETE FROM heads WHERE {lane};
        INSERT INTO heads SELECT queue, lane, id, due FROM items WHERE {lane} AND parked = 0 ORDER BY id LIMIT 1;
    END;"""


# Large columns come last, so that reading the others never touches their overflow pages.
_FIRST = f"""
CREATE TABLE sessions (
    id TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, next_index INTEGER NOT NULL, holder TEXT,
    recoveries INTEGER NOT NULL, held INTEGER NOT NULL, principal TEXT NOT NULL, root_id TEXT,
    updated_at TEXT NOT NULL, label TEXT NOT NULL, session BLOB NOT NULL
);
CREATE INDEX sessions_by_age ON sessions (updated_at, id) WHERE root_id IS NULL;
CREATE INDEX sessions_by_principal ON sessions (principal, updated_at, id) WHERE root_id IS NULL;
CREATE INDEX sessions_by_root ON sessions (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX sessions_held ON sessions (id) WHERE held;

-- SQLite notices damage to its structure, but not to a value.
CREATE TABLE chunks (
    session_id TEXT NOT NULL, last_index INTEGER NOT NULL, crc32 INTEGER NOT NULL, lines BLOB NOT NULL
);
CREATE INDEX chunks_in_order ON chunks (session_id, last_index);

-- Every write inserts a new row, so AUTOINCREMENT keeps a version from ever coming back.
CREATE TABLE records (
    version INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, key TEXT NOT NULL, expires REAL,
    session_id TEXT, searchable INTEGER NOT NULL, value BLOB NOT NULL, blob BLOB, UNIQUE (namespace, key)
);
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
CREATE INDEX records_by_session ON records (session_id) WHERE session_id IS NOT NULL;
CREATE VIRTUAL TABLE words USING fts5 (scope, text, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER record_deleted AFTER DELETE ON records WHEN old.searchable BEGIN
    DELETE FROM words WHERE rowid = old.version;
END;

CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, lane TEXT NOT NULL, due REAL NOT NULL,
    parked INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0, session_id TEXT, error TEXT,
    value BLOB NOT NULL
);
CREATE INDEX items_in_order ON items (queue, parked, lane, id);
CREATE INDEX items_by_session ON items (session_id) WHERE session_id IS NOT NULL;

-- Each lane's first unparked item, so that finding work costs the same however long the backlog.
CREATE TABLE heads (queue TEXT, lane TEXT, id INTEGER, due REAL, PRIMARY KEY (queue, lane)) WITHOUT ROWID;
CREATE INDEX heads_by_due ON heads (queue, due, id);
{_track_heads("item_added", "INSERT", "new")}
{_track_heads("item_changed", "UPDATE", "new")}
{_track_heads("item_deleted", "DELETE", "old")}
"""

MIGRATIONS = [_FIRST]
