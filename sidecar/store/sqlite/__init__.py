"""The SQLite engine, and all that concerns its file."""
