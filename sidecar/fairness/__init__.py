"""Keeps one busy tenant from slowing the others, who share its process and its GIL."""
