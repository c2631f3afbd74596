"""Plain values and pure functions: records, callers, time and text. Nothing here does I/O."""
