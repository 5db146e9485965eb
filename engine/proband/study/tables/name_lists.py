"""This module reads a list of seats or invitees, typed in or saved from a spreadsheet."""

import re

from proband.core.errors import ProbandError, SourceLocation, StudyError
from proband.study.tables.reader import TOTALS, NumberedRow, encoding_doubt, read_lines

# These patterns match the heading of the column that has the names, such as "Seat no".
_SEATS = "seats?|(sitz)?platz|plätze|puestos?|postes?|places?|computers?|pcs?|cabins?|booths?"
_PEOPLE = "labels?|ids?|prolific pid|participants?|e ?mails?"
_NAMES = "names?|nom|nombre"
_HEADING_SUFFIX = r"( (no|nr|number|name|id|label))?"
_HEADING_SEARCH_LINES = 10
# A spreadsheet may turn a long ID into 1.23E+15, or a cell into an error such as #REF!.
_DAMAGED_CELL = re.compile(r"\d[.,]\d+E\+\d+|#[A-Z/0]+[!?]|#N/A")


def read_names(data: bytes, source: str, seats: bool, most: int, longest: int) -> list[str]:
    """Return the names in a text or a workbook that has one name on each line.

    If there are several columns, a heading must say which has the names. With `seats`, headings
    such as "seat" count too. There may be up to `most` names of up to `longest` characters.
    `source` is what error messages call the list.
    """
    try:
        lines, _ = read_lines(data, SourceLocation(source), None, set())
        return checked_names(_find_names(lines, seats), most, longest)
    except StudyError as error:
        line = f", line {error.where.line}" if error.where and error.where.line else ""
        cause, _, hint = error.message.partition("\n")
        # A hint about Table(..., sheet=...) is of no use to someone who uploads a file.
        hint = "Save the sheet with the names as a file of its own." if "Table(" in hint else hint
        raise ProbandError(f"{source}{line}: {cause}\n{hint}") from None


def encoding_note(data: bytes, source: str) -> str:
    """Return a warning to add to the admin's note if a list is not in Unicode, or else ""."""
    doubt = encoding_doubt(data, SourceLocation(source))
    if doubt is None:
        return ""
    cause, _, cure = doubt.message.partition("\n")
    return f"\n{source}: {cause}\n{cure} Then upload it again, if that word is wrong."


def _find_names(lines: list[NumberedRow], seats: bool) -> list[tuple[int, str]]:
    """Return each name with its line number.

    The names are those under a known heading, or else all cells, which must then form one column or
    one row.
    """
    for words in (_SEATS, _PEOPLE, _NAMES) if seats else (_PEOPLE, _NAMES):
        for start, (_, cells) in enumerate(lines[:_HEADING_SEARCH_LINES]):
            for index, cell in enumerate(cells):
                if re.fullmatch(
                    f"({words}){_HEADING_SUFFIX}", " ".join(re.findall(r"[^\W_]+", cell.lower()))
                ):
                    return _names_below(lines, start, index)
    names = [(number, cell) for number, cells in lines for cell in cells if cell]
    for number, cells in lines if len(lines) > 1 else ():
        if sum(map(bool, cells)) > 1:
            heading = "seat" if seats else "label"
            raise _error(
                number,
                "This line has several cells.\n"
                f'Keep only the column with the names, or give it the heading "{heading}".',
            )
    return names


def _names_below(lines: list[NumberedRow], start: int, index: int) -> list[tuple[int, str]]:
    """Return the cells of column `index` below the heading, which is in `lines[start]`."""
    header, names = lines[start][1], []
    for number, cells in lines[start + 1 :]:
        if len(cells) <= index or not cells[index]:
            raise _error(number, f'The column "{header[index]}" is empty.\nFill or remove the row.')
        if any(cells[len(header) :]):
            raise _error(number, "This line has more cells than the heading.\nRemove the rest.")
        if cells != header:
            names.append((number, cells[index]))
    return names


def checked_names(names: list[tuple[int, str]], most: int, longest: int) -> list[str]:
    """Return the names with their spaces tidied. Refuse duplicates and what cannot be a name."""
    if not names:
        raise StudyError("The list is empty.\nWrite one name on each line.")
    if len(names) == 1 and re.fullmatch(r"\d+ ?[-–] ?\d+", names[0][1]):
        raise _error(names[0][0], f'"{names[0][1]}" looks like a range.\nGive a number instead.')
    seen: dict[str, int] = {}
    for number, name in names:
        if len(seen) == most:
            raise _error(number, f"The list has more than {most:,} names.\nShorten it.")
        name = " ".join(name.split())
        if len(name) > longest or not name.isprintable():
            raise _error(
                number,
                f'"{name[:60]}" is too long or has an invisible character.\n'
                f"A name has up to {longest} characters.",
            )
        if not any(map(str.isalnum, name)):
            raise _error(number, f'"{name}" has no letter or digit.\nRemove the line.')
        if _DAMAGED_CELL.fullmatch(name) or name.rstrip(":").lower() in TOTALS:
            raise _error(number, f'"{name}" looks like a sum or a damaged cell.\nCorrect it.')
        if name.casefold() in seen:
            raise _error(
                number, f'"{name}" is on line {seen[name.casefold()]} already.\nRemove one of them.'
            )
        seen[name.casefold()] = number
    return [" ".join(name.split()) for _, name in names]


def _error(line: int, message: str) -> StudyError:
    return StudyError(message, SourceLocation("", line))
