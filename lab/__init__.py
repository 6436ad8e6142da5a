"""The `lab` command, and the functions behind it."""
