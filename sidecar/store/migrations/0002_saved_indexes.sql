-- Counts the transactions that erased versions. A cache then drops those, where a new epoch makes it start again.
ALTER TABLE projects ADD COLUMN erasures BIGINT NOT NULL DEFAULT 0;

-- A copy of a large project's search index, which saves building it again. It can be deleted at any time.
CREATE TABLE saved_indexes (
    project_id BIGINT PRIMARY KEY,
    edition TEXT NOT NULL,  -- tells its parts from those of a copy that is still being written
    change BIGINT NOT NULL,
    header TEXT NOT NULL
);
CREATE TABLE saved_index_parts (
    project_id BIGINT NOT NULL,
    edition TEXT NOT NULL,
    part BIGINT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (project_id, edition, part)
);
