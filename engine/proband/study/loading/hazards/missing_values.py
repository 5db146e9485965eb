"""This module finds reads of a variable at a step where it has no value yet."""

from collections.abc import Iterator

from proband.core.errors import StudyError, did_you_mean
from proband.core.ids import is_part
from proband.study.loading.hazards.code_reader import VariableRead
from proband.study.loading.hazards.usage import Setter, Usage, Use, earlier_siblings
from proband.study.loading.tree import exclusive
from proband.study.steps.base import Node
from proband.study.steps.flow import End, If, Shuffle
from proband.study.steps.loops import Loop
from proband.study.steps.page import Page
from proband.study.steps.waves import Wave


class SureFailure(StudyError):
    """Reports a mistake that stops every participant, so that no study can be meant that way."""


def find(usage: Usage) -> Iterator[StudyError]:
    """Yield a warning for each read that fails for some participants, or for all."""
    early: list[tuple[Use, VariableRead, list[Setter]]] = []
    in_time = set()
    for use in usage.uses:
        if _is_own_ending(use.node):
            continue  # People come here from anywhere.
        for read in use.summary.reads:
            setters = usage.setters(read.name) if read.needs_value else None
            if setters is None or (is_part(read.name) and not setters):
                continue
            if before := [setter for setter in setters if _may_precede(setter, use, read)]:
                in_time.add((_identity(use), read.name))
                yield from _set_for_some(usage, use, read, before)
            else:
                early.append((use, read, setters))
    for use, read, setters in early:
        # A text or function that serves several steps may have a part for each.
        if not (read.conditional and (_identity(use), read.name) in in_time):
            yield _set_too_late(usage, use, read, setters)


def _identity(use: Use) -> object:
    return use.source if isinstance(use.source, str) else id(use.source)


def _is_own_ending(node: Node) -> bool:
    return node.parent is not None and node.parent.parent is None and node.branch == 1


def _may_precede(setter: Setter, use: Use, read: VariableRead) -> bool:
    """Return True if a step can have set the variable by the time of a read.

    A later step of the same loop cannot, because each pass starts without the loop's variables.
    """
    node, reader = setter.node, use.node
    if node is reader:
        if setter.use:
            return setter.use is not use or isinstance(node.step, Page) or read.conditional
        # Only fields and validators see the answers of their own page.
        is_text = use.part is node.step and use.source is not node.step.validator()
        is_text = is_text and not _is_conditional(use)
        if isinstance(node.step, Wave):
            return is_part(read.name)
        return _runs_last(use) or (isinstance(node.step, Page) and not is_text)
    if (_runs_last(use) and reader in node.ancestors()) or _shuffled_together(node, reader):
        return True
    if read.owner == setter.owner == "player":
        return node.index < reader.index and not exclusive(node, reader)
    # Another player may be further on, if they can get past a step at which this one stays.
    can_pass = node.step.kind != "wait" and any(o.step.exclusive for o in reader.ancestors())
    return node.index < reader.index or can_pass or exclusive(node, reader)


def _is_conditional(use: Use) -> bool:
    return isinstance(use.part, Page) and use.part.layout.is_conditional(use.source)


def _runs_last(use: Use) -> bool:
    """Return True for a function that a loop calls after each pass, or a wave when it is done."""
    step = use.node.step
    if isinstance(step, Wave):
        return any(use.source is last for last in (step.code, step.redirect, step.fee))
    return isinstance(step, Loop)


def _shuffled_together(one: Node, other: Node) -> bool:
    """Return True if two steps are in different parts of one `Shuffle`."""
    branches = {child.parent: child.branch for child in (one, *one.ancestors())}
    return any(
        child.parent
        and isinstance(child.parent.step, Shuffle)
        and branches.get(child.parent, child.branch) != child.branch
        for child in (other, *other.ancestors())
    )


def _set_too_late(usage: Usage, use: Use, read: VariableRead, setters: list[Setter]) -> StudyError:
    """Return the warning for a read before which no step can have set the variable."""
    name, node = read.name, use.node
    if not setters:
        hint = did_you_mean(name, usage.plan.declared, "Ask it in a field, or set it earlier.")
        message = f'{use.part} reads "{name}", but no step seems to set it.{hint}'
        return StudyError(message, use.where(read))
    first = setters[0].node
    if first is node:
        problem = "which has no value until this step is over"
        cure = "Read it in a later step, or give it a first value in an earlier one."
    elif exclusive(first, node):
        problem = f"which is set only in another branch, by {first.step}"
        cure = "Set it before the branches part, or in this one too."
    else:
        problem = f"which is set only further down, by {first.step}"
        cure = "Change the order of the two steps."
    if node.loops and first.loops[: len(node.loops)] == node.loops and not exclusive(first, node):
        owner = "player" if read.owner == "other" else read.owner
        cure += f' For the value of the round before, write {owner}.previous("{name}").'
    is_sure = not read.conditional and _always_runs(use)
    who = "Every participant" if is_sure else "Whoever gets there"
    message = f'{use.part} reads "{name}", {problem}. {who} would be stopped by an error.\n{cure}'
    is_sure = is_sure and read.owner == "player" and all(s.owner == "player" for s in setters)
    return (SureFailure if is_sure else StudyError)(message, use.where(read))


def _always_runs(use: Use) -> bool:
    """Return True if everyone who goes through the study makes this text or function run."""
    step = use.node.step
    if _is_conditional(use) or (
        isinstance(step, Page) and step.layout.is_picked(use.part, use.source)
    ):
        return False
    if use.part is not step or isinstance(step, Page):
        is_shown = getattr(use.part, "show_if", True) is True and use.part in (step, *step.fields)
        if not (is_shown and isinstance(use.source, str)):
            return False
        if use.source in getattr(use.part, "errors", {}).values():
            return False
    outers = list(use.node.ancestors())
    if any(isinstance(n.step, End) for one in (use.node, *outers) for n in earlier_siblings(one)):
        return False
    return not any(_may_skip(outer) for outer in outers)


def _may_skip(node: Node) -> bool:
    """Return True if someone can pass a step without going through all the steps inside it."""
    step = node.step
    has_no_pass = step.kind in ("repeat", "for_each", "conjoint") and not step.suffixes()  # type: ignore[attr-defined]
    return step.exclusive or step.timed or has_no_pass or getattr(step, "pick", None) is not None


def _set_for_some(
    usage: Usage, use: Use, read: VariableRead, before: list[Setter]
) -> Iterator[StudyError]:
    """Yield a warning if some people get to a read without having passed a step that sets it."""
    node, name = use.node, read.name
    if read.owner != "player" or read.conditional or getattr(use.part, "show_if", True) is not True:
        return
    if _is_conditional(use) and isinstance(use.source, str):
        return
    if any(setter.owner != "player" or setter.node is node for setter in before):
        return
    nodes = {setter.node for setter in before}
    path = [node, *node.ancestors()]
    passed = [sibling for outer in path for sibling in earlier_siblings(outer)]
    passed += node.branches[0] if _runs_last(use) else []
    if nodes & set(path) or any(_surely_sets(step, name, nodes) for step in passed):
        return
    # A later condition may admit just those who have the value.
    first = before[0].node
    around = {first, *first.ancestors()}
    if any(outer.step.exclusive and outer not in around for outer in path[1:]):
        return
    later = (step for step in passed if step.index > first.index)
    if any(isinstance(s.step, If) and any(n.step.kind == "end" for n in s.walk()) for s in later):
        return
    if name not in usage.checks_before(use):
        yield StudyError(
            f'{use.part} reads "{name}", which not everyone has by then: {_why_not(first, node)}. '
            "The others would be stopped by an error.\n"
            f'Give everyone a value first, or write player.get("{name}"), which allows for none.',
            use.where(read),
        )


def _surely_sets(node: Node, name: str, setters: set[Node]) -> bool:
    """Return True if nobody gets past a step without a value for the variable."""
    step = node.step
    if isinstance(step, End):
        return True
    if isinstance(step, Page) and name in step.layout.picked:
        return False
    if node in setters and step.kind == "claim":
        return any(_surely_sets(inner, name, setters) for inner in node.branches[1])
    if node in setters:
        return all(field.show_if is True for field in step.fields if field.name == name)
    sure = [any(_surely_sets(inner, name, setters) for inner in steps) for steps in node.branches]
    if isinstance(step, If):
        return sure[not step.condition] if isinstance(step.condition, bool) else all(sure)
    if step.kind in ("claim", "wave"):
        return all(sure) if step.exclusive or step.timed else sure[0]
    if step.exclusive or not sure:
        return False
    if isinstance(step, Shuffle) and step.pick is not None:
        return all(sure)
    if step.timed:
        pages = [inner for inner in node.walk() if isinstance(inner.step, Page)]
        # The time can run out only on a page, which then has its `on_timeout`.
        for page in pages:
            on_timeout = getattr(page.step, "on_timeout", None)
            if any(setter.index < page.index for setter in setters if node in setter.ancestors()):
                break
            if not (isinstance(on_timeout, End) or (page in setters and on_timeout is not None)):
                return False
    return any(sure)


def _why_not(setter: Node, reader: Node) -> str:
    """Say why someone can get to `reader` without the variable that `setter` sets."""
    if setter.step.kind == "claim":
        return f"{setter.step} may have no item for them"
    if _shuffled_together(setter, reader):
        return f"{setter.step} may come later in the random order"
    for outer in setter.ancestors():
        if outer in reader.ancestors():
            break
        if outer.step.exclusive:
            return f"{setter.step} is in a branch that only some take"
        if outer.step.kind == "wave":
            return f"they may miss {outer.step}"
        if outer.step.timed:
            return f"the time may run out before {setter.step} is done"
        if isinstance(outer.step, Shuffle) and outer.step.pick is not None:
            return f"{setter.step} is drawn for only some"
    return f"{setter.step} shows that question to only some"
