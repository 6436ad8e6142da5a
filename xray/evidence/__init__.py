"""Evidence: spans of a text, each with a reason from a marker and a score from a scorer that never sees the reason."""
