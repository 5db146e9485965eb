"""Defines the builder's items for quotas and scores."""
