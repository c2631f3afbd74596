-- Times are milliseconds since 1970, UTC.

-- The row named * holds the server's policy. A deleted project keeps its row, with created_at 0.
CREATE TABLE projects (
    id {serial},
    name TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    change BIGINT NOT NULL DEFAULT 0,  -- counts write transactions, and caches follow it
    epoch BIGINT NOT NULL DEFAULT 0,   -- counts removals of rows, after which caches start again
    id_day TEXT NOT NULL DEFAULT '',   -- the last dated id that was handed out
    id_count BIGINT NOT NULL DEFAULT 0,
    scheduled_at BIGINT,               -- when its daily work was last due
    consolidated_seq BIGINT NOT NULL DEFAULT 0,
    stored_bytes BIGINT NOT NULL DEFAULT 0,  -- the sum of its records' sizes
    policy TEXT NOT NULL DEFAULT '{{}}'
);

-- One row a version. The columns from `type` to `terms` are derived from `fields`.
CREATE TABLE records (
    seq {serial},
    project_id BIGINT NOT NULL,
    change BIGINT NOT NULL,
    uid TEXT NOT NULL,
    version BIGINT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    scope TEXT NOT NULL,
    owner TEXT NOT NULL,
    origin TEXT NOT NULL,
    lifecycle TEXT NOT NULL,
    at BIGINT NOT NULL,
    valid_from BIGINT NOT NULL,
    valid_until BIGINT NOT NULL,
    valid_to BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    by_key TEXT NOT NULL,
    by_owner TEXT NOT NULL,
    by_agent TEXT,
    by_session TEXT,
    by_import BIGINT NOT NULL,
    type TEXT,
    agent TEXT,
    session TEXT,
    importance DOUBLE PRECISION NOT NULL,
    confidence DOUBLE PRECISION,
    expires BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    size BIGINT NOT NULL,
    terms TEXT NOT NULL,
    fields TEXT NOT NULL
);
CREATE UNIQUE INDEX records_by_uid ON records (uid, version);
CREATE INDEX records_by_id ON records (project_id, id, valid_to);
CREATE INDEX records_by_change ON records (project_id, change);
CREATE INDEX records_by_digest ON records (project_id, digest);
CREATE INDEX records_by_session ON records (project_id, by_session) WHERE by_session IS NOT NULL;
CREATE INDEX records_expiring ON records (project_id, expires) WHERE expires < 4611686018427387904;
-- Wide enough to count and list what is visible without reading the rows.
CREATE INDEX records_by_time ON records (project_id, kind, at, lifecycle, scope, valid_from, valid_to, expires);

-- Tags, files and sources of a version.
CREATE TABLE marks (
    project_id BIGINT NOT NULL,
    mark TEXT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (project_id, mark, seq)
);
CREATE INDEX marks_by_seq ON marks (seq);

-- One row a distinct text. `model` is empty until embedding starts, and has a leading ~ until it ends.
CREATE TABLE vectors (
    project_id BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    change BIGINT NOT NULL,
    model {bytewise} NOT NULL DEFAULT '',
    data {blob},
    PRIMARY KEY (project_id, digest)
);
CREATE INDEX vectors_by_model ON vectors (project_id, model, change);

CREATE TABLE jobs (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    dedupe TEXT,
    status TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL,  -- while running, the end of the lease
    lease TEXT,
    owner TEXT,              -- or a private scope; set if the job holds a caller's own text
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    error TEXT,
    result TEXT,
    payload TEXT NOT NULL
);
CREATE UNIQUE INDEX jobs_once ON jobs (project_id, dedupe) WHERE status = 'queued';
CREATE INDEX jobs_by_project ON jobs (project_id, seq);
CREATE INDEX jobs_due ON jobs (status, due_at);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    label TEXT NOT NULL,
    projects TEXT NOT NULL,
    role TEXT NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT,
    hash TEXT NOT NULL,
    hint TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT,
    used_at BIGINT
);

-- Replies to writes that carried an Idempotency-Key.
CREATE TABLE replies (
    project_id BIGINT NOT NULL,
    token TEXT NOT NULL,
    request TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    reply TEXT NOT NULL,
    PRIMARY KEY (project_id, token)
);
CREATE INDEX replies_by_age ON replies (project_id, created_at);

CREATE TABLE audit (
    seq {serial},
    at BIGINT NOT NULL,
    project TEXT NOT NULL,
    action TEXT NOT NULL,
    key_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_project ON audit (project, seq);

CREATE TABLE sessions (
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    unsummarised BIGINT NOT NULL,
    agent TEXT,
    hooked_at BIGINT,
    ended_at BIGINT,
    briefed BIGINT NOT NULL DEFAULT 0,
    prompted BIGINT NOT NULL DEFAULT 0,
    restarted_at BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, owner, name)
);
CREATE INDEX sessions_unsummarised ON sessions (project_id) WHERE unsummarised = 1;

-- What a session has been shown.
CREATE TABLE receipts (
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    version BIGINT NOT NULL,
    shown_at BIGINT NOT NULL,
    in_context BIGINT NOT NULL,
    PRIMARY KEY (project_id, owner, name, uid)
);

CREATE TABLE proposals (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project_id BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    scope TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    reason TEXT NOT NULL,
    sources TEXT NOT NULL,
    payload TEXT NOT NULL,
    UNIQUE (project_id, fingerprint)
);

-- A memory's uses, and a skill's outcomes.
CREATE TABLE tallies (
    project_id BIGINT NOT NULL,
    uid TEXT NOT NULL,
    name TEXT NOT NULL,
    count BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (uid, name)
);

CREATE TABLE llm_spend (
    day BIGINT NOT NULL,  -- since 1970
    project_id BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (day, project_id)
);

CREATE TABLE signins (
    digest TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    key_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE server_settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
