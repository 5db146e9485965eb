"""Draws a study's flow as SVG, with a box for each step inside the steps that enclose it."""

from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup

from proband.study.loading.plan import Plan
from proband.study.steps.base import Node
from proband.study.steps.quota import Quota

_LINE, _GAP, _PAD, _CHAR, _NARROWEST = 17, 22, 12, 7.2, 170
_FILLS = {"page": "#dbeafe", "end": "#e5e7eb", "assign": "#fde68a"}
_FILLS |= dict.fromkeys(("wait", "match", "call"), "#d1fae5")
_BRANCHES = {
    "if": ("if so", "otherwise"),
    "assign": ("if every arm is full",),
    "quota": ("if it is full",),
    "wave": ("", "if missed"),
    "claim": ("with an item", "without one"),
    "page": ("if time runs out",),
    "call": ("if time runs out",),
}
_DRAWING = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" '
    'font-family="sans-serif" font-size="12" text-anchor="middle"><title>{2}</title>'
    '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" '
    'orient="auto"><path d="M0 0L8 4L0 8z"/></marker>'
    '<rect width="100%" height="100%" fill="white"/>{3}</svg>'
)


@dataclass(frozen=True)
class _Box:
    """Holds a piece of the drawing and its size."""

    width: float
    height: float
    svg: Markup

    def at(self, x: float, y: float) -> Markup:
        """Return the SVG, moved so that its top left corner is at (x, y)."""
        return Markup('<g transform="translate({:g} {:g})">{}</g>').format(x, y, self.svg)


def diagram(plan: Plan, reached: Mapping[str, int]) -> str:
    """Return the study's flow as SVG. `reached` maps a step's id to how many reached it."""
    *steps, closing = plan.root.branches[0]
    flow = _column(
        steps if steps and steps[-1].step.kind == "end" else [*steps, closing], plan, reached
    )
    early = [node for node in plan.root.branches[1] if reached.get(node.id)]
    aside = [_stack([_text(["Ended early"]), _step(node, plan, reached)], 0) for node in early]
    whole = _row([flow, _stack(aside, _GAP)] if aside else [flow])
    size = round(whole.width + 2 * _GAP), round(whole.height + 2 * _GAP)
    return _DRAWING.format(*size, plan.study.title, whole.at(_GAP, _GAP))


def _step(node: Node, plan: Plan, reached: Mapping[str, int]) -> _Box:
    """Draw one step as a frame around its text and its branches."""
    parts = [_text(_lines(node, plan, reached), bold_first=True)]
    captions = _BRANCHES.get(node.step.kind, ())
    branches = [
        _stack([_text(list(captions[place : place + 1])), _column(branch, plan, reached)], 0)
        for place, branch in enumerate(node.branches)
        if branch
    ]
    inside = _stack([*parts, _row(branches)] if branches else parts, _PAD / 2)
    width, height = max(inside.width + 2 * _PAD, _NARROWEST), inside.height + 2 * _PAD
    frame = Markup('<rect width="{:g}" height="{:g}" rx="6" fill="{}" stroke="#4b5563"/>').format(
        width, height, _FILLS.get(node.step.kind, "white")
    )
    return _Box(width, height, frame + inside.at((width - inside.width) / 2, _PAD))


def _lines(node: Node, plan: Plan, reached: Mapping[str, int]) -> list[str]:
    """Return the lines of text in a step's box."""
    step = node.step
    lines = [
        ": ".join(filter(None, [type(step).__name__, step.loop or step.own_id() or step.stem()]))
    ]
    if step.kind == "assign":
        lines.append(", ".join(next(iter(step.variables())).options or ()))
    elif isinstance(step, Quota):
        lines.append(f"by {', '.join(step.by)}")
    elif step.kind == "shuffle":
        lines.append("in random order")
    elif step.loop and (passes := plan.codebook.passes.get(step.loop)):
        lines.append(f"{len(passes)} times")
    lines.append(", ".join(field.name for field in step.fields))
    lines.append("" if step.per == "player" else f"per {step.per}")
    if step.kind in ("page", "wait", "match", "call", "end"):
        lines.append(f"n = {reached.get(node.id, 0):,}")
    return [line if len(line) <= 48 else f"{line[:47]}…" for line in lines if line]


def _text(lines: list[str], bold_first: bool = False) -> _Box:
    width = _CHAR * max(map(len, lines), default=0)
    texts = (
        Markup('<text x="{:g}" y="{}" font-weight="{}">{}</text>').format(
            width / 2,
            _LINE * (place + 1) - 4,
            "bold" if bold_first and not place else "normal",
            line,
        )
        for place, line in enumerate(lines)
    )
    return _Box(width, _LINE * len(lines), Markup().join(texts))


def _column(nodes: list[Node], plan: Plan, reached: Mapping[str, int]) -> _Box:
    """Draw steps from top to bottom, joined by arrows."""
    line = Markup('<path d="M0 0V{}" stroke="black" marker-end="url(#tip)"/>').format(_GAP)
    boxes = [box for node in nodes for box in (_Box(0, _GAP, line), _step(node, plan, reached))]
    return _stack(boxes[1:], 0)


def _stack(boxes: list[_Box], gap: float) -> _Box:
    """Place boxes from top to bottom, centred."""
    width, y, svg = max(box.width for box in boxes), 0.0, Markup()
    for box in boxes:
        svg += box.at((width - box.width) / 2, y)
        y += box.height + gap
    return _Box(width, y - gap, svg)


def _row(boxes: list[_Box]) -> _Box:
    """Place boxes from left to right."""
    x, svg = 0.0, Markup()
    for box in boxes:
        svg += box.at(x, 0)
        x += box.width + _GAP
    return _Box(x - _GAP, max(box.height for box in boxes), svg)
