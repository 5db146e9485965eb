"""The append-only log and the tables derived from it. All SQL is in this package."""
