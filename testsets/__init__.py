"""Frozen sets: how they are drawn, kept apart, verified, and graded once."""
