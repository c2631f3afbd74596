"""Agent sessions: what hooks capture, what is learned from it, and what is injected into an agent's context."""
