"""How a background job runs, and the jobs that look after the database itself."""
