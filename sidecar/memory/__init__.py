"""The record model: kinds, records, callers, policies and filters. Nothing here does I/O."""
