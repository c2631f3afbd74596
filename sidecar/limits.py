"""Bounds on what a caller may send."""

BODY_BYTES = 8 * 2**20
# A memory's fields together. The rest of a body is left for what an export adds, so that its line can be imported.
RECORD_BYTES = BODY_BYTES - 2**13
# What one request may write. A small edit writes the whole memory again, while other projects' writes wait.
WRITTEN_BYTES = 4 * BODY_BYTES
CONTENT_BYTES = 2**20
QUERY_CHARS = 8192
NESTING = 64
ITEMS = 1000
PROJECT_CHARS = 128
ID_CHARS = 512
LABEL_CHARS = 256
TITLE_CHARS = 8192
