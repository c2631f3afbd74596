-- The versions that an undo took back. `by_version` is a version that the undo wrote, or 0 if it wrote none because
-- a later edit had already replaced the text.
CREATE TABLE undone (
    project_id BIGINT NOT NULL,
    uid TEXT NOT NULL,
    version BIGINT NOT NULL,
    by_version BIGINT NOT NULL,
    PRIMARY KEY (uid, version, by_version)
);
