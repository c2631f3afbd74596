"""What one process holds and runs: the database, the keyring, the worker and the schedule."""
