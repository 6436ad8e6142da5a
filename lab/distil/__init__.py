"""Distilling a slow judge into a fast guard, and measuring both."""
