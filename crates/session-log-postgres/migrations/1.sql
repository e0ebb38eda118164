-- Each number is the key of an advisory lock that one process holds for as long as it is connected.
CREATE SEQUENCE countersign_writer_ids AS integer CYCLE;

CREATE TABLE countersign_sessions (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The machine that the log is a replica of, or '' for a session of this store.
    machine text NOT NULL,
    -- An id can be long and can contain NUL, so it is stored as bytes and indexed by its hash.
    id bytea NOT NULL,
    id_hash bytea NOT NULL GENERATED ALWAYS AS (sha256(id)) STORED,
    -- How often the machine has pruned a log with this id.
    generation integer NOT NULL,
    header text NOT NULL,
    event_count bigint NOT NULL,
    -- The running checksum of the last line.
    checksum bigint NOT NULL,
    writer integer,
    -- Incremented by each resume, which fences off the previous writer.
    epoch bigint NOT NULL DEFAULT 0,
    -- Until when a replica's session counts as live.
    live_until timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (id_hash, machine, generation)
) WITH (fillfactor = 70);

-- The lines of the JSONL format, unchanged. JSON escapes NUL, which text cannot hold.
CREATE TABLE countersign_events (
    session bigint NOT NULL,
    seq bigint NOT NULL,
    line text NOT NULL,
    PRIMARY KEY (session, seq)
);

-- Restrictions that outlast a failed append and the session's removal.
CREATE TABLE countersign_restrictions (
    id_hash bytea NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (id_hash, name)
);
