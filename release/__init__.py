"""Shipping exactly what the lab graded, and taking it back: the `release` command."""
