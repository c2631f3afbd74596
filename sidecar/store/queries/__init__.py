"""SQL that runs on both engines, in one module for each table or concern."""
