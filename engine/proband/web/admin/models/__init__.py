"""Serves the admin's pages for language models: coding answers, and testing a connection."""
