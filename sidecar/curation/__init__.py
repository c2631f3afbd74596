"""Jobs that summarise and tidy memories: digests, profiles, duplicates, conflicts and decay."""
