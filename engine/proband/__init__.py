"""Proband runs surveys and behavioural experiments in the browser.

A study is a file called `study.py`, which imports what it needs from here:

    from proband import Integer, Page, Study
    study = Study("Sleep", Page("night", Integer("hours", "How long did you sleep?")))

Only the names in `__all__` and in `proband.testing` are public. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proband.simulation.api import Simulation, simulate
    from proband.study.public import *  # noqa: F403

__all__ = [  # noqa: F405
    "LLM",
    "Act",
    "Action",
    "Assign",
    "Block",
    "Call",
    "Captured",
    "Chart",
    "Chat",
    "Choice",
    "Choices",
    "Claim",
    "Compare",
    "Conjoint",
    "Consent",
    "Contribute",
    "CustomField",
    "Date",
    "Do",
    "Email",
    "End",
    "ForEach",
    "Group",
    "If",
    "Integer",
    "Interview",
    "Likert",
    "LongText",
    "Loop",
    "Match",
    "Money",
    "Number",
    "Page",
    "Picture",
    "Player",
    "Quota",
    "Ranking",
    "Recording",
    "Repeat",
    "Score",
    "Scripted",
    "Session",
    "Shuffle",
    "Simulation",
    "Slider",
    "Sound",
    "Study",
    "StudyError",
    "Table",
    "Task",
    "Text",
    "Upload",
    "Video",
    "View",
    "Wait",
    "Wave",
    "YesNo",
    "register_type",
    "simulate",
]

if not TYPE_CHECKING:
    # Imported on first use, so that the command line starts quickly.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'proband' has no attribute '{name}'")
        home = "simulation.api" if name in ("Simulation", "simulate") else "study.public"
        return getattr(import_module(f"proband.{home}"), name)

    def __dir__() -> list[str]:
        return __all__
