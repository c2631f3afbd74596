-- The renames on a project's default branch that clients have reported. A row keeps its rename from being applied twice.
CREATE TABLE renames (
    seq {serial},
    project_id BIGINT NOT NULL,
    old_path TEXT NOT NULL,
    new_path TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    -- 1 once the branch has another file at the old path.
    reused BIGINT NOT NULL,
    UNIQUE (project_id, old_path, commit_id)
);
