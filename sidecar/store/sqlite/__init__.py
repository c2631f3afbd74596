"""The SQLite engine, and the code that creates, upgrades and backs up its file."""
