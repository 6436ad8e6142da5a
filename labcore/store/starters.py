"""The built-in models that are used where no other is named."""

REWRITER = "starter-rewriter"
GUARDS = ("meaning", "readability")
