"""Finds the server, key and project, and calls the server. Hooks import this, so it needs only the standard library."""
