"""The PostgreSQL engine, which needs the `postgres` extra."""
