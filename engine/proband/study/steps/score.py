"""Defines `Score`."""

from proband.study.steps.base import Step


class Score(Step):
    """Is not written yet."""
