-- The console shows a person all their private memories, and so must find the scopes that they have used.
CREATE INDEX records_private ON records (project_id, owner, scope) WHERE scope <> '';
