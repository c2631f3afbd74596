-- What clients have reported about the git repositories that use a project.
CREATE TABLE repositories (
    project_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    PRIMARY KEY (project_id, name)
);
