"""HTML reports: one file each, which opens offline and runs no script."""
