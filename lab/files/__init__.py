"""Users' files, read and written in one place."""
