"""Background work: the worker, and one module a job kind."""
