"""Descriptions of players that are not people."""

from collections.abc import Callable
from typing import Any

from proband.study.part import Part
from proband.study.units import Player
from proband.study.view import View


class Scripted(Part):
    """A player whose answers come from `fn(player, page)`."""

    def __init__(self, fn: Callable[[Player, View], Any]) -> None:
        self.fn = fn
        self.need_function(fn, "its first argument", "player", "page")

    def __str__(self) -> str:
        return f"Scripted({getattr(self.fn, '__name__', '...')})"
