-- What clients have reported about the git repositories that use a project.
CREATE TABLE repositories (
    project_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    imported_commit TEXT,     -- the default branch has been imported up to this commit
    imported_seconds BIGINT,  -- when that was committed
    PRIMARY KEY (project_id, name)
);

-- For an unmerged or dropped memory, the clone that has its branch, and the work that it last saw there.
CREATE TABLE branch_work (
    project_id BIGINT NOT NULL,
    uid TEXT NOT NULL,
    branch TEXT NOT NULL,
    clone TEXT NOT NULL,
    work TEXT,  -- JSON; NULL while the branch has no commit of its own
    PRIMARY KEY (project_id, uid)
);

-- Both ids are those of commit events. The reverted one may not have been imported yet.
CREATE TABLE reverts (
    project_id BIGINT NOT NULL,
    reverted TEXT NOT NULL,
    revert TEXT NOT NULL,
    PRIMARY KEY (project_id, reverted, revert)
);

-- The ids of commit events that were erased, so that a sync does not import them again.
CREATE TABLE erased_commits (
    project_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (project_id, id)
);
