"""Search: a per-project index in memory that follows the database, and the ranking over it."""
