"""Copied into hosts by `install`, which writes the absolute command in. Each file stands alone."""
