"""A sentence, and rewrites of it whose worth is known, for trying a release's models."""

SOURCE = "The old bridge was repaired last spring, and traffic has been lighter since."
REWORDED = "The old bridge was fixed last spring, and traffic has been lighter ever since."
INVENTED_SUBJECT = "Volunteers repaired the old bridge last spring, and traffic has been lighter since."
BROKEN = "The old bridge were repair last spring, and traffic have be lighter since."
