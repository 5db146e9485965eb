"""Work on a whole log: checking it, and erasing from it."""
