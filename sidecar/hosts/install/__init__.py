"""Adds agentmem to the settings of coding agents, and takes it out again."""
