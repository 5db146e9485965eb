"""Simulates how often a study would find an effect, for `proband power`."""
