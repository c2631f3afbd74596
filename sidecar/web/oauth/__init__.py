"""OAuth for `/mcp`, on the MCP SDK's handlers. It is on only if AGENTMEM_PUBLIC_URL is set."""
