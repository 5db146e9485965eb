"""Runs a study with agents in every seat."""
