"""This package turns a survey's HTML, piped text and translations into a study's texts."""
