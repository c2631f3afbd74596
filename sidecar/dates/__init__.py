"""Instants, and the days, weeks and months that they fall in."""
