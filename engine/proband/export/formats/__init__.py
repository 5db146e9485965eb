"""Writes sheets to files."""
