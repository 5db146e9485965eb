"""The rules by which players move through a study. No Flask and no SQL."""
