"""Search: an in-memory index for each project, kept up to date with the database, and the ranking."""
