"""Training models from users' labelled files."""
