"""The side that runs beside a coding agent: hooks, the stdio bridge, and their installation."""
