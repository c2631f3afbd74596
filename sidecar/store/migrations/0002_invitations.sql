-- Invitations that have not been used. Only a digest of each token is stored.
CREATE TABLE invitations (
    digest TEXT PRIMARY KEY,
    key_id TEXT NOT NULL,  -- the inviter's
    owner TEXT NOT NULL,
    role TEXT NOT NULL,
    projects TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
