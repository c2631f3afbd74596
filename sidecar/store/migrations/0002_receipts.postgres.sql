-- Each subagent of a session has receipts of its own.
ALTER TABLE receipts
    ADD COLUMN subagent TEXT NOT NULL DEFAULT '',
    DROP CONSTRAINT receipts_pkey,
    ADD PRIMARY KEY (project_id, owner, name, subagent, uid);
