"""REST and MCP over HTTP. These only translate to and from the operations."""
