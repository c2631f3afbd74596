"""From nothing to working memory: `up`, `down`, `invite` and `join`."""
