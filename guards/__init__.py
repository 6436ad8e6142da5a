"""Fast checks on a rewrite. They run in production, without torch.

guard = load_guard(Bundle.open(folder))   # from guards.loading
[result] = guard.check("The source.", ["A rewrite."])
"""
