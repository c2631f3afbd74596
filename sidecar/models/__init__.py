"""Embedding models. The product works without any, and a write never waits for one."""
