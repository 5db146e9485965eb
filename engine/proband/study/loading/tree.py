"""This module builds the tree of nodes from a study's steps, and gives each node an id.

A player's position is stored by id. So ids are made from names and not from positions, and stay the
same through most edits of the study.
"""

from collections import defaultdict
from itertools import pairwise

from proband.core import limits
from proband.study.steps.base import Node, Step
from proband.study.steps.page import Page


def build(root: Step) -> dict[str, Node]:
    """Return all nodes by their id, in reading order. Refuse a name that two steps have."""
    nodes = list(_build_node(root, None, (), 0, 0).walk())
    by_id: dict[str, Node] = {}
    for index, node in enumerate(nodes):
        node.index = index
        if name := node.step.own_id():
            if name in by_id:
                raise node.step.error(
                    f'The name "{name}" is taken by the step at {by_id[name].step.where}.\n'
                    "Give each step a name of its own. To show a page again, use Repeat."
                )
            node.id, by_id[name] = name, node
    # Proband's own Ends get their ids first, so that an End that the author adds cannot take one.
    closing = nodes[0].branches[0][-1]
    for node in [closing, *nodes[0].branches[1], *nodes]:
        if not node.id:
            node.id = (
                "end" if node is closing and "end" not in by_id else _default_id(node, nodes, by_id)
            )
            by_id[node.id] = node
    _check_order_columns(nodes)
    return {node.id: node for node in nodes}


def exclusive(one: Node, other: Node) -> bool:
    """Return True if the nodes are in branches that exclude each other, as those of an `If`."""
    path = {child.parent: child.branch for child in [one, *one.ancestors()]}
    for child in [other, *other.ancestors()]:
        if child.parent in path:
            differ = path[child.parent] != child.branch
            return bool(child.parent and child.parent.step.exclusive and differ)
    return False


def _check_order_columns(nodes: list[Node]) -> None:
    """Refuse a `Shuffle` on a page whose column `name__order` something else fills or erases."""
    groups = [(n, g) for n in nodes if isinstance(n.step, Page) for g in n.step.layout.groups]
    if not groups:
        return
    setters = defaultdict[str, list[Node]](list)
    for node in nodes:
        for variable in node.step.variables():
            setters[variable.name.replace("{id}", node.id)].append(node)
    personal = {field.name for node in nodes for field in node.step.fields if field.personal}
    for node, group in groups:
        # Erasing a personal field removes every variable that starts with its name and "__".
        for name in personal & {node.id, group.name}:
            raise group.shuffle.error(
                f'The order of this Shuffle is stored under the name "{name}", which a personal '
                "field has too, so it would be erased with that field.\nRename one of the two."
            )
        others = list(setters[group.column])
        others.remove(node)
        if other := next((one for one in others if not exclusive(node, one)), None):
            raise group.shuffle.error(
                f'The column "{group.column}" of this Shuffle is also filled by something else in '
                f'{other.step} at {other.step.where}.\nGive the Shuffle a name="..." of its own.'
            )


def _build_node(
    step: Step, parent: Node | None, loops: tuple[str, ...], branch: int, depth: int
) -> Node:
    """Make the node for `step` and the nodes for all the steps inside it."""
    if depth > limits.STEP_DEPTH:
        raise step.error(
            f"{step} is nested more than {limits.STEP_DEPTH} deep.\n"
            "Put some of the steps after one another instead."
        )
    node = Node(step, parent, loops, branch)
    inner = (*loops, step.loop) if step.loop else loops
    for number, steps in enumerate(step.branches):
        children = [_build_node(child, node, inner, number, depth + 1) for child in steps]
        for child, following in pairwise(children):
            child.next = following
        node.branches.append(children)
    node.weight = step.weigh([sum(child.weight for child in b) for b in node.branches])
    return node


def _default_id(node: Node, nodes: list[Node], taken: dict[str, Node]) -> str:
    """Return an unused id for a step that has no name.

    The id is the step's kind and its `stem()`. If it has no stem or that id is taken, the nearest
    page's name is added, and then a number if needed.
    """
    stem = node.step.stem()
    name = f"{node.step.kind}_{stem}"
    if stem and name not in taken:
        return name
    nearby = (*node.walk(), *reversed(nodes[: node.index]), *nodes[node.index :])
    page = next((near.id for near in nearby if isinstance(near.step, Page)), "start")
    name = base = f"{name if stem else node.step.kind}_{page}"
    number = 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
    return name
