"""This package turns a survey's flow into steps, and its blocks into pages."""
