"""Grading rewriters, comparing two grades, and asking people."""
