"""The built-in models that are used where no other is named."""

REWRITER = "starter-rewriter"
LANGUAGE_MODEL = "smollm2"
GUARDS = ("meaning", "readability")
