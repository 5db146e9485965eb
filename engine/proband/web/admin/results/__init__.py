"""Serves the Results and Funnel tabs, and draws their plots."""
