"""Grading a detector on a frozen set, comparing two grades, and calibrating."""
