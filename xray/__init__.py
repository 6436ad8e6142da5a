"""Instruments that find out what a detector responds to. Each can be used alone."""
