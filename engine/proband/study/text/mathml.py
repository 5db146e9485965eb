"""This module implements `math(...)` in texts, which shows a LaTeX formula as MathML.

latex2mathml converts nearly anything without complaint, and does not escape what it writes. So this
module checks the result, and writes the HTML itself.
"""

import html
import itertools
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from jinja2 import nodes

from proband.core import limits
from proband.core.errors import UsageError
from proband.study.text.math_calls import MARK, as_latex

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_FIRST_SLOT = 0xF0000
"""While LaTeX is converted, a character from this private area stands for each value."""
_SLOT = re.compile("[\U000f0000-\U000ffffd]")
_SLOT_IN_HTML = re.compile(f"<mi[^>]*>({_SLOT.pattern})</mi>|({_SLOT.pattern})")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_REFUSED = re.compile(
    r"\\(href|class|style|[egx]?def|let|(?:re)?new(?:command|environment)|DeclareMathOperator)"
    r"(?![A-Za-z])"
)
"""Matches the commands that would add links or CSS, or could expand without end."""
_PARTS = dict.fromkeys(["mfrac", "mroot", "msub", "msup", "munder", "mover"], 2)
_PARTS |= dict.fromkeys(["msubsup", "munderover"], 3)
_MOST_VARIANTS = 32


class Math(str):
    """Holds a formula. As a string it is the LaTeX, which models and tests can read."""

    html: str


def formula(source: object, block: bool, decimal_mark: str) -> Math:
    """Convert a formula. What is not between the marks of `math_calls` is a value, and is text."""
    pieces = str(source).split(MARK)
    values, latex = pieces[::2], _with_slots(pieces)
    try:
        converted = _converted(latex, block)
    except UsageError:
        # An empty answer leaves a gap, as in "x^" ~ answer. That must not stop a participant.
        converted = _converted(_with_slots(pieces, also_empty=True), block)

    def value_of(slot: str) -> str:
        index = ord(slot) - _FIRST_SLOT
        return values[index] if index < len(values) else ""

    def shown(found: re.Match[str]) -> str:
        tag, value = "mtext", value_of(found[1] or found[2])
        if _NUMBER.fullmatch(value):
            tag, value = "mn", value.replace(".", decimal_mark).replace("-", "−")
        return f"<{tag}>{html.escape(value)}</{tag}>" if found[1] else html.escape(value)

    inside = _SLOT_IN_HTML.sub(shown, converted)
    result = Math(" ".join(_SLOT.sub(lambda slot: value_of(slot[0]), latex).split()))
    display = "block" if block else "inline"
    result.html = (
        f'<math display="{display}" dir="ltr" alttext="{html.escape(result)}">{inside}</math>'
    )
    return result


def _with_slots(pieces: list[str], also_empty: bool = False) -> str:
    """Join values and LaTeX, which alternate, with one character in place of each value."""
    latex = "".join(
        piece if n % 2 else chr(_FIRST_SLOT + n // 2) if piece or also_empty else ""
        for n, piece in enumerate(pieces)
    ).strip()
    in_dollars = len(latex) > 2 and latex[0] == latex[-1] == "$" and not latex.endswith("\\$")
    return latex.strip("$") if in_dollars else latex


def check_formulas(text: nodes.Template) -> None:
    """Raise a `UsageError` for the first `math(...)` in a parsed text that could not be shown."""
    for call in calls_in(text):
        if len(call.args) != 1 or any(keyword.key != "block" for keyword in call.kwargs):
            raise UsageError(
                "gives math something that it cannot take.\n"
                'Write math("x^2"), or math("x^2", block=true) for a line of its own.'
            )
        for source in _variants(call.args[0]):
            _converted(_with_slots(source.split(MARK)), False)


def calls_in(text: nodes.Template) -> Iterator[nodes.Call]:
    """Yield each `math(...)` in a parsed text, unless the text has its own macro of that name."""
    own = [macro.name for macro in text.find_all(nodes.Macro)]
    own += [name for found in text.find_all(nodes.FromImport) for name in map(str, found.names)]
    if "math" not in own:
        yield from filter(is_call, text.find_all(nodes.Call))


def is_call(node: nodes.Node) -> bool:
    """Return True if a piece of Jinja's syntax tree is `math(...)`."""
    return isinstance(node, nodes.Call) and getattr(node.node, "name", None) == "math"


def _variants(node: nodes.Node) -> list[str]:
    """Return what an argument may come to, with an example in place of each variable."""
    match node:
        case nodes.Const(value=value):
            return [str(value)]
        case nodes.CondExpr(expr1=one, expr2=other):
            return _variants(one) + (_variants(other) if other else ["…"])
        case nodes.Concat() | nodes.Add():
            combined = itertools.product(*map(_variants, node.iter_child_nodes()))
            return ["".join(parts) for parts in itertools.islice(combined, _MOST_VARIANTS)]
        case nodes.Filter(name="latex"):
            return [as_latex("x")]
    return ["…"]


@lru_cache(maxsize=1024)
def _converted(latex: str, block: bool) -> str:
    """Return what stands inside `<math>` for some LaTeX, or raise a `UsageError`."""
    from latex2mathml.converter import convert_to_element

    problem = f'has the formula "{_SLOT.sub("…", " ".join(latex.split()))[:60]}"'
    if len(latex) > limits.FORMULA_CHARS:
        raise UsageError(f"{problem}, of more than {limits.FORMULA_CHARS:,} characters.\nSplit it.")
    if refused := _REFUSED.search(latex):
        raise UsageError(f"{problem}, in which {refused[0]} is not allowed.\nLeave it out.")
    depths = [*itertools.accumulate({"{": 1, "}": -1}.get(c, 0) for c in _characters(latex))]
    if depths and (depths[-1] or min(depths) < 0):
        raise UsageError(f"{problem}, whose curly brackets do not match.\nClose each {{ with a }}.")
    # In LaTeX, % starts a comment. In a study it means percent, and the rest must not vanish.
    latex = "".join("\\%" if c == "%" else c for c in _characters(latex))
    latex = re.sub(r"\\text\w*\s*\{[^}]*\}", lambda t: re.sub(r"\\([%$&#_])", r"\1", t[0]), latex)
    # The library knows the first only by another name, and leaves a single letter in italics.
    latex = latex.replace("{aligned}", "{align*}").replace("\\mathrm{", "\\mathrm{ ")
    try:
        math = convert_to_element(latex, display="block" if block else "inline")
        return "".join(map(_as_html, math))
    except UsageError as error:
        raise UsageError(f"{problem}, {error.message}") from None
    except Exception:  # The library has a dozen errors of its own, and also raises Python's.
        raise UsageError(
            f"{problem}, which cannot be read as LaTeX.\n"
            "Look for something missing after ^, _ or \\frac, for two ^ or _ in a row, "
            "and for a \\left or \\begin without its \\right or \\end."
        ) from None


def _characters(latex: str) -> list[str]:
    """Split LaTeX into characters. A backslash stays with the one that follows it."""
    return re.findall(r"(?s)\\?.", latex)


def _as_html(element: "Element") -> str:
    """Write one MathML element. Raise a `UsageError` if it shows that the LaTeX was faulty."""
    tag, text = element.tag, element.text or ""
    if tag in ("mi", "mo") and re.match(r"\\[A-Za-z]", text):
        raise UsageError(f"with the unknown command {text[:40]}.\nCheck its spelling.")
    if (tag, text) == ("mi", "&") or "linebreak" in element.attrib:
        raise UsageError(
            "with & or \\\\ outside a table.\n"
            "Put several lines between \\begin{aligned} and \\end{aligned}. "
            "For the sign, write \\&."
        )
    if len(element) < _PARTS.get(tag, 0):
        raise UsageError("in which a part is missing.\nWrite \\frac{1}{2} or x^{2}, for example.")
    if any(map(_SLOT.search, element.attrib.values())):
        raise UsageError("with a value as a colour or a size.\nWrite that into the formula itself.")
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda number: html.unescape(number[0]), text)
    if tag == "mi" and re.fullmatch("[a-z]{2,}", text):
        element.set("class", "function")
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in element.items())
    return f"<{tag}{attributes}>{html.escape(text)}{''.join(map(_as_html, element))}</{tag}>"
