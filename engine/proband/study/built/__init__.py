"""Studies in a study.json: their format, and how they become Study objects or Python."""
