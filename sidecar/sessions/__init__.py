"""Working sessions: what hooks capture, what is learned from it, and what an agent is given in return."""
