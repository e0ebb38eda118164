CREATE TABLE countersign_tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('machine', 'approver', 'viewer')),
    -- The SHA-256 of a token with 256 random bits.
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- The requests that wait on some machine. The machine's log is the record of the decision.
CREATE TABLE countersign_waiting_requests (
    nonce text PRIMARY KEY,
    machine text NOT NULL,
    request_id bytea NOT NULL,
    entry text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- The machine extends this for as long as it waits.
    expires_at timestamptz NOT NULL,
    answer text,
    -- Set when the wait has ended: whether `answer` was the first.
    is_accepted boolean
);
CREATE INDEX ON countersign_waiting_requests (machine);
