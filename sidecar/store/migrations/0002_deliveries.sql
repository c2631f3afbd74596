-- What each session was given, in order. A receipt says only what a session has seen, and is overwritten.
CREATE TABLE deliveries (
    seq {serial},
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    subagent TEXT NOT NULL,
    at BIGINT NOT NULL,
    uid TEXT,  -- NULL for a remark that the server wrote
    version BIGINT NOT NULL,
    why TEXT NOT NULL,
    shown TEXT  -- NULL if it was the version's own text, or after a purge in the project
);
CREATE INDEX deliveries_by_session ON deliveries (project_id, owner, name, seq);
CREATE INDEX deliveries_by_uid ON deliveries (uid);
