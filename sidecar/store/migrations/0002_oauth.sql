-- Programs that registered themselves for OAuth. They are public clients, so there is no secret.
CREATE TABLE oauth_clients (
    id TEXT PRIMARY KEY,
    metadata TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- What a person has let a client do. It is a child of their key, and works only while that key does.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    key_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    project TEXT NOT NULL,
    role TEXT NOT NULL,
    resource TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    refreshed_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- A grant's codes and tokens, as digests. A spent one is kept until it expires, so that its reuse is noticed.
CREATE TABLE grant_tokens (
    digest TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    spent BIGINT NOT NULL DEFAULT 0,
    request TEXT NOT NULL  -- for a code: what the token request must match
);
CREATE INDEX grant_tokens_by_grant ON grant_tokens (grant_id);
