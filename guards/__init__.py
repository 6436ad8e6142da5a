"""Fast checks on a rewrite. They run in production, so they need no torch."""
