"""The kinds of step. Each class holds its own behaviour, written against `base.Walk`."""
