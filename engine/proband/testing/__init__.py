"""Play a study from a test."""

from proband.testing.sandbox import Participant, Sandbox

__all__ = ["Participant", "Sandbox"]
