"""Finds the questions that a `Shuffle` with `pick=` kept from every bot, for the bots' report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from proband.agents.bots import BotMove
from proband.study.loading.plan import Plan


def undrawn_questions(plan: Plan, moves: Iterable[BotMove]) -> Iterator[str]:
    """Yield a sentence for each such question, on the pages that a bot has sent."""
    asked = defaultdict[str, set[str]](set)
    for move in moves:
        if not move.submission.action:
            asked[move.at.step].update(move.shown)
    for name, shown in asked.items():
        page = plan.pages[name]
        for field in page.fields:
            if field.name in page.layout.picked and field.name not in shown:
                yield f'{field.where}: No bot got the question "{field.name}" of {page}.'
