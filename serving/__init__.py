"""The HTTP service. With `labcore.engine`, it is all that production runs."""
