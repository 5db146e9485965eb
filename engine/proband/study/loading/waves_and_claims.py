"""Finds the mistakes in a study's waves and collections that show only in the whole study."""

from collections.abc import Iterator

from proband.core.errors import StudyError, did_you_mean
from proband.study.loading.hazards.usage import Usage
from proband.study.loading.plan import Plan
from proband.study.steps.claims import Claim, Contribute
from proband.study.steps.page import Page


def check(plan: Plan) -> None:
    """Raise a `StudyError` for the first mistake that is found."""
    _check_contact(plan)
    contributions = [n.step for n in plan.nodes.values() if isinstance(n.step, Contribute)]
    stocked: dict[str, Claim] = {}
    for claim in (claim for claim in plan.claims.values() if claim.start is not None):
        first = stocked.setdefault(claim.collection, claim)
        if first.start != claim.start:
            raise claim.error(
                f"{claim} has another start= than {first}, for the same collection.\n"
                "Give start= only once, or give each its own collection."
            )
    filled = {*stocked, *(step.collection for step in contributions)}
    for id, claim in plan.claims.items():
        if claim.collection not in filled:
            hint = did_you_mean(claim.collection, filled, "Give it start=, or add a Contribute.")
            raise claim.error(
                f'{claim} takes from "{claim.collection}", to which nothing adds an item.{hint}'
            )
        inside = (inner.step for step in plan.nodes[id].branches[0] for inner in step.walk())
        has_child = any(_continues(step, claim) for step in inside)
        if claim.generations is not None and not has_child:
            raise claim.error(
                f"{claim} has generations=, but nothing continues its chains.\n"
                f'Put Contribute("{claim.collection}", ...) among its steps.'
            )


def _continues(step: object, claim: Claim) -> bool:
    return isinstance(step, Contribute) and step.collection == claim.collection


def _check_contact(plan: Plan) -> None:
    study = plan.study
    if study.contact is None:
        return
    if not plan.waves:
        raise study.error("Study has contact=, but no Wave to invite to.\nLeave contact= out.")
    if study.contact not in plan.declared and Usage(plan).setters(study.contact) == []:
        hint = did_you_mean(study.contact, plan.declared, "Ask for it in an Email field.")
        raise study.error(f'Study has contact="{study.contact}", which nothing sets.{hint}')


def warnings(usage: Usage) -> Iterator[StudyError]:
    """Yield a warning for each thing that works, but hardly as its author meant."""
    yield from _about_mails(usage.plan)
    yield from _pages_between_waves(usage.plan)
    claimed = {claim.collection for claim in usage.plan.claims.values()}
    for use in usage.uses:
        if isinstance(step := use.part, Contribute) and use.source is step.value:
            for name in sorted(usage.plan.personal & {read.name for read in use.summary.reads}):
                yield step.error(
                    f'{step} passes on "{name}", which is personal.\n'
                    "Other participants would see it, and it would be in every export."
                )
            if claimed and step.collection not in claimed:
                hint = did_you_mean(step.collection, claimed, "Check the collection's name.")
                yield step.error(f"{step} adds to a collection that no Claim takes from.{hint}")


def _about_mails(plan: Plan) -> Iterator[StudyError]:
    contact = plan.study.contact
    if contact in plan.declared and contact not in plan.personal:
        yield plan.study.error(
            f'The address "{contact}" would be in every export.\nMark its field as personal.'
        )
    for wave in () if contact else plan.waves.values():
        if wave.remind or wave.subject or wave.invitation or wave.reminder:
            yield wave.error(
                f"{wave} has mails, but the study does not know where to send them.\n"
                'Ask for the address in a field, and name that in Study(contact="email").'
            )


def _pages_between_waves(plan: Plan) -> Iterator[StudyError]:
    """Warn of the first page at which someone who has missed a wave would stay for ever."""
    for node in plan.nodes.values() if plan.waves else ():
        is_outside = not any(outer.id in plan.waves for outer in node.ancestors())
        if isinstance(node.step, Page) and is_outside and node.id not in plan.after_waves:
            loops = {outer for outer in node.ancestors() if outer.step.loop}
            for wave in (plan.nodes[id] for id, step in plan.waves.items() if step.timed):
                ends = any(step.step.kind == "end" for step in wave.branches[1])
                if not ends and (wave.index < node.index or loops & {*wave.ancestors()}):
                    yield node.step.error(
                        f"Someone who misses {wave.step} would stay at {node.step}, and be invited "
                        "to no later wave.\nPut the page inside a wave."
                    )
                    return
