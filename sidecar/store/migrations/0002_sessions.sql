ALTER TABLE sessions ADD COLUMN repository TEXT;
ALTER TABLE sessions ADD COLUMN branch TEXT;
ALTER TABLE sessions ADD COLUMN head TEXT;
-- The seq of the first capture that is still to be learned from, or NULL when there is none.
ALTER TABLE sessions ADD COLUMN learn_from BIGINT;
ALTER TABLE sessions DROP COLUMN briefed;
ALTER TABLE sessions DROP COLUMN prompted;

-- What was learned from an owner's words, and they have not yet been told of.
CREATE TABLE announcements (
    project_id BIGINT NOT NULL,
    owner TEXT NOT NULL,
    uid TEXT NOT NULL,
    PRIMARY KEY (project_id, owner, uid)
);
