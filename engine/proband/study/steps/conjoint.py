"""Defines `Conjoint`."""

from proband.study.steps.base import Step


class Conjoint(Step):
    """Is not written yet."""
