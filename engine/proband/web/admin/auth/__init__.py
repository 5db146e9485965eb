"""Logs people in, refuses other requests for the admin, and serves the pages about accounts."""
