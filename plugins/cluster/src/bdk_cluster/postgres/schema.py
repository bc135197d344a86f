"""The tables of one agent, as a list of migrations. Text from outside is `bytea`: `text` cannot hold a NUL."""

import hashlib
import re

import asyncpg

from bdk_runtime.migrations import pending

STALE = "BD001"
"""The SQLSTATE of a change that expected another version."""

_FIRST = f"""
CREATE TABLE replicas (
    name text PRIMARY KEY, watched boolean NOT NULL, leads boolean NOT NULL DEFAULT false,
    last_commit bigint NOT NULL DEFAULT 0, last_outcomes text[]
);

CREATE TABLE sessions (
    id bytea PRIMARY KEY, version bigint NOT NULL, next_index bigint NOT NULL, holder text,
    recoveries integer NOT NULL, held boolean NOT NULL, principal bytea NOT NULL, root_id bytea,
    updated_at bytea NOT NULL, label bytea NOT NULL, session bytea NOT NULL
);
CREATE INDEX ON sessions (updated_at, id) WHERE root_id IS NULL;
CREATE INDEX ON sessions (principal, updated_at, id) WHERE root_id IS NULL;
CREATE INDEX ON sessions (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX ON sessions (id) WHERE held;

CREATE TABLE chunks (session_id bytea NOT NULL, last_index bigint NOT NULL, lines bytea NOT NULL);
CREATE INDEX ON chunks (session_id, last_index);

CREATE TABLE records (
    version bigserial, namespace bytea, key bytea, expires float8, session_id bytea, words text[],
    value bytea NOT NULL, blob bytea, PRIMARY KEY (namespace, key)
);
CREATE INDEX ON records (expires) WHERE expires IS NOT NULL;
CREATE INDEX ON records (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX ON records USING gin (words) WHERE words IS NOT NULL;

CREATE TABLE items (
    id bigserial PRIMARY KEY, queue bytea NOT NULL, lane bytea NOT NULL, due float8 NOT NULL,
    parked boolean NOT NULL DEFAULT false, attempts integer NOT NULL DEFAULT 0, session_id bytea, error bytea,
    value bytea NOT NULL
);
CREATE INDEX ON items (queue, parked, lane, id);
CREATE INDEX ON items (session_id) WHERE session_id IS NOT NULL;

-- The stemmer gives nothing for a stop word, which then stands for itself.
CREATE FUNCTION stems(words text[]) RETURNS text[] LANGUAGE sql STRICT STABLE AS $$
    SELECT ARRAY(SELECT DISTINCT coalesce((ts_lexize('english_stem', word))[1], word) FROM unnest(words) word)
$$;

CREATE TYPE change AS (
    write integer, kind text, session_id bytea, scope bytea, key bytea, version bigint, item bigint, at float8,
    value bytea, blob bytea, words text[], error bytea, next_index bigint, last_index bigint, holder text,
    recoveries integer, held boolean, principal bytea, root_id bytea, updated_at bytea, label bytea
);

CREATE FUNCTION apply_change(c change, clock float8) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE family bytea[];
BEGIN
    CASE c.kind
    WHEN 'save' THEN
        IF c.version = 1 THEN
            INSERT INTO sessions VALUES (c.session_id, 1, c.next_index, c.holder, c.recoveries, c.held, c.principal,
                c.root_id, c.updated_at, c.label, c.value) ON CONFLICT DO NOTHING;
        ELSE
            UPDATE sessions SET version = c.version, next_index = c.next_index, holder = c.holder,
                recoveries = c.recoveries, held = c.held, principal = c.principal, updated_at = c.updated_at,
                label = c.label, session = c.value
            WHERE id = c.session_id AND version = c.version - 1;
        END IF;
        IF NOT FOUND THEN RETURN false; END IF;
        IF c.blob IS NOT NULL THEN INSERT INTO chunks VALUES (c.session_id, c.last_index, c.blob); END IF;
    WHEN 'forget' THEN
        DELETE FROM sessions WHERE id = c.session_id AND version = c.version;
        IF NOT FOUND THEN RETURN false; END IF;
        family := ARRAY(SELECT id FROM sessions WHERE root_id = c.session_id) || c.session_id;
        DELETE FROM chunks WHERE session_id = ANY (family);
        DELETE FROM records WHERE session_id = ANY (family);
        DELETE FROM items WHERE session_id = ANY (family);
        DELETE FROM sessions WHERE root_id = c.session_id;
    WHEN 'put' THEN
        IF c.version > 0 THEN
            UPDATE records SET version = DEFAULT, expires = c.at, session_id = c.session_id, words = stems(c.words),
                value = c.value, blob = c.blob
            WHERE namespace = c.scope AND key = c.key AND version = c.version AND coalesce(expires > clock, true);
        ELSE
            INSERT INTO records VALUES (DEFAULT, c.scope, c.key, c.at, c.session_id, stems(c.words), c.value, c.blob)
            ON CONFLICT (namespace, key) DO UPDATE SET version = DEFAULT, expires = c.at, session_id = c.session_id,
                words = excluded.words, value = c.value, blob = c.blob
            WHERE c.version IS NULL OR records.expires <= clock;
        END IF;
        RETURN FOUND;
    WHEN 'delete' THEN
        DELETE FROM records WHERE namespace = c.scope AND key = c.key AND coalesce(expires > clock, true)
            AND (c.version IS NULL OR c.version IN (0, version));
        RETURN c.version IS NULL OR FOUND = (c.version > 0);
    WHEN 'enqueue' THEN
        INSERT INTO items (queue, lane, due, session_id, value) VALUES (c.scope, c.key, c.at, c.session_id, c.value);
    WHEN 'dequeue' THEN
        DELETE FROM items WHERE id = c.item;
    WHEN 'postpone' THEN
        UPDATE items SET attempts = attempts + 1, due = coalesce(c.at, due), parked = c.at IS NULL, error = c.error
        WHERE id = c.item;
    END CASE;
    RETURN true;
END $$;

-- One statement, so that a replica that freezes holds no lock. Returns each write's outcome, or NULL to a replica
-- that was presumed dead. Repeating a `serial` after a lost connection returns the first answer and changes nothing.
CREATE FUNCTION apply_writes(process text, serial bigint, clock float8, changes change[], news text[])
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    me replicas; c change; place bigint := 1; final bigint; outcomes text[] := '{{}}';
BEGIN
    SELECT * INTO me FROM replicas WHERE name = process FOR UPDATE;
    IF NOT FOUND OR me.last_commit > serial THEN RETURN NULL; END IF;
    IF me.last_commit = serial THEN RETURN me.last_outcomes; END IF;
    FOR final IN SELECT max(ordinality) FROM unnest(changes) WITH ORDINALITY GROUP BY write ORDER BY 1 LOOP
        BEGIN
            FOREACH c IN ARRAY changes[place:final] LOOP
                IF NOT apply_change(c, clock) THEN RAISE SQLSTATE '{STALE}'; END IF;
            END LOOP;
            outcomes := outcomes || NULL::text;
        EXCEPTION WHEN SQLSTATE '{STALE}' OR data_exception OR program_limit_exceeded THEN
            outcomes := outcomes || SQLSTATE;
        END;
        place := final + 1;
    END LOOP;
    UPDATE replicas SET last_commit = serial, last_outcomes = outcomes WHERE name = process;
    PERFORM pg_notify(current_schema(), process || ' ' || item) FROM unnest(news) item;
    RETURN outcomes;
END $$;
"""

MIGRATIONS = [_FIRST]


def schema_of(agent: str) -> str:
    """A name that needs no quoting, and is another for each agent."""
    readable = re.sub(r"[^a-z0-9]+", "_", agent.lower())[:40]
    return f"bdk_{readable}_{hashlib.sha256(agent.encode()).hexdigest()[:8]}"


async def migrate(connection: asyncpg.Connection, schema: str) -> None:
    async with connection.transaction():
        await connection.execute("SET LOCAL idle_in_transaction_session_timeout = '20s'")
        await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", schema)
        if await connection.fetchval("SELECT to_regclass($1) IS NULL", f"{schema}.format"):
            await connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE format AS SELECT 0 AS version"
            )
        version = await connection.fetchval("SELECT version FROM format")
        for number, script in pending(MIGRATIONS, version, f"The state in the schema {schema}"):
            await connection.execute(f"{script}; UPDATE format SET version = {number}")
