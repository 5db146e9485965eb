"""This module writes IMPORT.md, which tells the researcher what became of their survey."""

import re
from collections.abc import Iterator

from proband.core.errors import counted
from proband.qualtrics.account import Account, AccountItem

FILE = "IMPORT.md"
_GENERAL = """\
## What differs in every imported survey

- Participants see the study's title. Change it if it gives your hypothesis away.
- Pages have Proband's look, fonts, buttons and messages. Optional questions say that they are.
- A line of text takes up to 1,000 characters, unless the question has a limit of its own.
- Two underscores join the parts of a column's name: Q5_2 is Q5__2, and Q5_2_TEXT is Q5__2__text.
  A choice that was offered but not ticked has 0. Proband adds columns, such as random orders.
- Back does not cross embedded data, a score, a quota, or a page with a time limit.
- Someone who closes the tab goes on by their own link, or by a link with their ID. The public link
  starts them anew.
- An answer that must be a number is stored as one, so 007 becomes 7. For a postcode or an ID,
  change the question's kind to "Short text".
- A link chooses a language with ?lang=de, in place of Q_Language.

## What the import assumes

The file does not say how Qualtrics behaves. If your survey depends on one of these, try both.

- A set of conditions of the type ElseIf is joined by "or", and "and" binds tighter than "or".
- "Not selected" holds for a question that was never shown. An empty answer is neither more nor less
  than any number, and counts as 0 in arithmetic. So does the result of dividing by 0.
- Display logic that reads its own page starts a new page, unless it is "in page".
- A minimum number of characters or choices, and a total, force an answer.
- Without recodes, a choice's code is its ID, and not its position.
- The columns of a loop over choices go by the choices' IDs, even if those have recodes.
- A colon parts the two ends of a bipolar statement.
- A block with shuffled questions ignores its page breaks.
"""


def summary(account: Account) -> str:
    """Say in one sentence how many questions were kept, changed and dropped."""
    counts = account.counts()
    listing = ", ".join(f"{number} {status}" for status, number in counts.items())
    return f"{counted(sum(counts.values()), 'question')}: {listing}."


def as_markdown(account: Account, title: str) -> str:
    return "\n".join(_lines(account, title))


def _lines(account: Account, title: str) -> Iterator[str]:
    items = account.listed()
    yield from (f"# Import of {_plain(title)}", "", summary(account), "")
    yield "Kept means that participants see and can answer the same, and that the same is stored."
    yield "This file describes the import. It does not follow your later edits."
    yield from _section("To do before fielding", [item for item in items if item.todos])
    changed = [item for item in items if item.status != "kept" and not item.todos]
    yield from _section("Changed, with nothing to edit", changed)
    yield from _section("Kept", [item for item in items if item.status == "kept"])
    if account.missing_pictures:
        yield from ("", "## Pictures to download from your library", "")
        yield from (f"- {_plain(name)}" for name in account.missing_pictures)
    if account.outside_addresses:
        yield from ("", "## Pictures and files on other websites", "")
        yield "These are blocked until you allow their website or upload them in the builder.\n"
        yield from (f"- {_code_span(address[:500])}" for address in account.outside_addresses)
    if with_code := [item for item in items if item.code]:
        yield from ("", "## JavaScript and HTML that were left out")
    for item in with_code:
        yield from ("", f"### {_heading(item)}")
        for source in item.code:
            fence = "`" * max(3, _longest_run(source) + 1)
            yield from ("", fence, source.strip().replace("\r\n", "\n"), fence)
    yield from ("", _GENERAL)


def _section(heading: str, items: list[AccountItem]) -> Iterator[str]:
    if items:
        yield from ("", f"## {heading}", "")
    for item in items:
        stored = f", stored as {_code_span(item.name)}" if item.name else ""
        yield f"- {_heading(item)}{stored}: **{item.status}**"
        for note, _ in sorted(item.notes.items(), key=lambda pair: not pair[1]):
            yield f"  - {_plain(note)}"


def _heading(item: AccountItem) -> str:
    is_in_file = item.is_question or item.id[:3] in ("FL_", "BL_")
    return _plain(f"{item.title} ({item.id})" if is_in_file else item.title)


def _plain(words: str) -> str:
    """Escape text from the survey, so that a viewer of Markdown shows it as it is."""
    special = r"[\\`*<\[\]~]|&(?=#?\w+;)|(?<![^\W_])_(?!_?\w)|(?<!\w)_|^[-+#>]|(?<=^\d)[.)](?= )"
    return re.sub(special, r"\\\g<0>", " ".join(words.split()))


def _longest_run(source: str) -> int:
    return max(map(len, re.findall("`+", source)), default=0)


def _code_span(words: str) -> str:
    return f"`{' '.join(words.replace('`', '%60').split())}`"
