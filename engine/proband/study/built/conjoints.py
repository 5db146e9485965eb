"""Defines the builder's item for a conjoint experiment."""
