"""Defines `Quota`."""

from proband.study.steps.base import Step


class Quota(Step):
    """Is not written yet."""
