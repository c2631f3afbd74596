"""Keeps memory in step with a clone: which branches were merged or dropped, and which commits are new."""
