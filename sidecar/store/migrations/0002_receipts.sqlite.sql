-- Each subagent of a session has receipts of its own.
-- SQLite cannot change a primary key, so the table is built again.
CREATE TABLE new_receipts (
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    version BIGINT NOT NULL,
    shown_at BIGINT NOT NULL,
    in_context BIGINT NOT NULL,
    subagent TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (project_id, owner, name, subagent, uid)
);
INSERT INTO new_receipts (project_id, owner, name, uid, version, shown_at, in_context)
    SELECT project_id, owner, name, uid, version, shown_at, in_context FROM receipts;
DROP TABLE receipts;
ALTER TABLE new_receipts RENAME TO receipts;
