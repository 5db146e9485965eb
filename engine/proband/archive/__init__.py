"""A session as one zip for a journal."""
