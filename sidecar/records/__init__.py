"""The rules of writing: versions, references, undo, purge and import. Their SQL is in `store`."""
