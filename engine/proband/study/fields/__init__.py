"""The kinds of question. Each class parses, checks, samples and describes its own answers."""
