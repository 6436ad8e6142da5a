"""How human and AI texts differ in six features of style, and how much of that a few rules can undo."""
