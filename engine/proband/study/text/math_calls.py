"""This module prepares each `math("...")` in a text, before Jinja reads it.

Jinja would take the `\\f` of `\\frac` for a control character, so a formula's backslashes are
doubled here. Each piece of a formula is also put between marks that no participant can guess.
`mathml` reads only what stands between those as LaTeX, so a value that is joined to it stays text.
"""

import re
import secrets
from collections.abc import Iterator, Sequence

import jinja2

from proband.core.errors import UsageError

MARK = f"m{secrets.token_hex(8)}m"

_CALL = re.compile(r"\bmath\s*\(")
_OWN_MACRO = re.compile(r"\{%-?\s*(?:macro\s+math|from\s[^%]*\simport\s[^%]*\bmath)\b")
_BEFORE_PIECE = ("(", "~", "+", "else")
_AFTER_PIECE = (")", "~", "+", ",", "if")
_LOST_BACKSLASH = re.compile(r"[\a\b\f\v]|(?<![\n\t])\t(?=[a-z])")
"""Matches what Python and JSON make of the start of commands such as \\frac and \\times."""
_LOST_BEFORE_N = re.compile(r"(?<!\\)\n(?:e|eq|eg|u|i|ot|otin|abla|leq|geq|mid)(?![a-z])(?!\s*&)")
"""Matches the same for commands such as \\neq. A formula may also have line breaks of its own."""


def as_latex(value: object) -> str:
    """Mark a value as the author's own LaTeX. This is the filter `latex`."""
    return f"{MARK}{value}{MARK}"


def prepared(jinja: jinja2.Environment, source: str) -> str:
    """Return a text in which the strings of each `math(...)` are raw, and marked as LaTeX."""
    if not _CALL.search(source) or _OWN_MACRO.search(source):
        return source
    # Jinja would turn what is left of \rho into a line break, which `_marked` could not recognise.
    source = re.sub("\r(?=[a-z])", "\f", source)
    tokens = [(kind, text) for _, kind, text in jinja.lex(source)]
    texts = [text for _, text in tokens]
    places = [place for place, (kind, _) in enumerate(tokens) if kind != "whitespace"]
    words = [tokens[place] for place in places]
    for index in _strings_in_calls(words):
        before, after = words[index - 1][1], words[index + 1][1]
        if before == "r":  # As in Python's r"...".
            texts[places[index - 1]], before = "", words[index - 2][1]
        if before in _BEFORE_PIECE and after in _AFTER_PIECE:
            texts[places[index]] = _marked(words[index][1])
        elif before in _BEFORE_PIECE and after in ("%", ".", "|"):
            raise UsageError(
                f'has a formula that is followed by "{after}".\n'
                'To put a value into a formula, write math("x = " ~ player.amount).'
            )
    return "".join(texts)


def _strings_in_calls(words: Sequence[tuple[str, str]]) -> Iterator[int]:
    """Yield the index of each string that stands directly between the brackets of `math(...)`."""
    brackets: list[bool] = []  # For each open bracket, whether it holds a formula.
    for index, (kind, text) in enumerate(words[:-1]):
        if kind == "operator" and text in "([{":
            earlier = [word for _, word in words[max(0, index - 2) : index]]
            is_call = text == "(" and earlier[-1:] == ["math"] and earlier[0] != "."
            is_inner = text == "(" and brackets[-1:] == [True] and earlier[-1] in _BEFORE_PIECE
            brackets.append(is_call or is_inner)
        elif kind == "operator" and text in ")]}":
            del brackets[-1:]
        elif kind == "string" and brackets[-1:] == [True]:
            yield index


def _marked(literal: str) -> str:
    """Return the Jinja string for one piece of a formula, given with its quotation marks."""
    quote, latex = literal[0], literal[1:-1]
    if _LOST_BACKSLASH.search(latex) or 0 < latex.count("\n") == len(_LOST_BEFORE_N.findall(latex)):
        raise UsageError(
            "has a formula in which a backslash was read as a special character.\n"
            'In Python, put r before the whole text, as in r"""...""". In a study.json, '
            "write each backslash twice."
        )
    # Whoever knows Jinja has doubled every backslash already.
    if "\\" in latex.replace("\\\\", ""):
        latex = re.sub(r"(?s)\\(.)", lambda pair: _kept(pair[1], quote), latex)
    return f"{quote}{MARK}{latex}{MARK}{quote}"


def _kept(following: str, quote: str) -> str:
    """Return a backslash and the character after it, in the form that Jinja leaves as it is."""
    return "\\" + quote if following == quote else f"\\{following}".replace("\\", "\\\\")
