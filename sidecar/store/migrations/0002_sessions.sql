ALTER TABLE sessions ADD COLUMN repository TEXT;
ALTER TABLE sessions ADD COLUMN branch TEXT;
-- The seq of the first capture that is still to be learned from, or NULL when there is none.
ALTER TABLE sessions ADD COLUMN learn_from BIGINT;

-- SQLite cannot change a primary key, so the table is built again.
ALTER TABLE receipts RENAME TO old_receipts;
CREATE TABLE receipts (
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
INSERT INTO receipts (project_id, owner, name, uid, version, shown_at, in_context)
    SELECT project_id, owner, name, uid, version, shown_at, in_context FROM old_receipts;
DROP TABLE old_receipts;

-- What was learned from an owner's words, and they have not yet been told of.
CREATE TABLE announcements (
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    uid TEXT NOT NULL,
    PRIMARY KEY (project_id, owner, uid)
);
