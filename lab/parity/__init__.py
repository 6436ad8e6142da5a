"""Does the lab compute what production computed? `replay.replay` is the way in."""
