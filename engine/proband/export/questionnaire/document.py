"""This module puts a study's questionnaire together as one HTML file that needs no other."""

from collections.abc import Iterator

import jinja2

from proband.core.errors import ProbandError, counted, quoted
from proband.export.questionnaire.questions import PrintedQuestion
from proband.export.questionnaire.steps import PrintedStep, printed_steps
from proband.export.questionnaire.wording import PaperWording
from proband.study.agents import LLM
from proband.study.loading.plan import Plan

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("proband.export.questionnaire"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.tests.update(
    step=lambda one: isinstance(one, PrintedStep),
    question=lambda one: isinstance(one, PrintedQuestion),
)


def as_html(plan: Plan, language: str | None = None) -> str:
    """Return the questionnaire, with the study's texts in `language` or else as written."""
    if language and language not in plan.languages:
        raise ProbandError(
            f'The study has no language "{language[:40]}".\nChoose from {quoted(plan.languages)}.'
        )
    words = PaperWording(plan, plan.language(language))
    *own, closing = plan.root.branches[0]
    flow = own if own and own[-1].step.kind == "end" else [*own, closing]
    early = [
        n for n in plan.root.branches[1] if any(n.step.texts()) or any(n.step.dynamic_arguments())
    ]
    return _TEMPLATES.get_template("questionnaire.html").render(
        title=words.language.translate(plan.study.title),
        language=words.language.code.replace("_", "-"),
        facts=list(_facts(plan, words)),
        steps=printed_steps(flow, words),
        early=printed_steps(early, words),
        agents=list(_agents(plan, words)),
        functions=words.functions,
    )


def _facts(plan: Plan, words: PaperWording) -> Iterator[tuple[str, str]]:
    study, fields = plan.study, [one for page in plan.pages.values() for one in page.fields]
    yield "Study", f"{plan.name}, version {plan.version}"
    yield "Size", f"{counted(len(plan.pages), 'page')}, {counted(len(fields), 'question')}"
    yield "Languages", ", ".join(plan.languages)
    if study.rates.currency:
        fee, point = words.language.money(study.rates.show_up_fee), study.rates.point_value
        yield "Payment", f"{fee} for taking part, and {point:f} {study.rates.currency} a point"
    if study.settings:
        yield "Settings, by default", words.value(study.settings)
    yield "Personal answers", ", ".join(one.name for one in fields if one.personal) or "None marked"
    if study.signals:
        yield "Signals", "The kind of device, and signs of inattention or bots, are recorded"
    if study.allow:
        yield "Other websites whose files pages show", ", ".join(study.allow)
    if plan.todos:
        yield "Open to-dos", str(plan.todos)


def _agents(plan: Plan, words: PaperWording) -> Iterator[PrintedStep]:
    for name, agent in plan.study.agents.items():
        if isinstance(agent, LLM):
            model = words.value(agent.model) if agent.model else "the server's own"
            persona = [words.text(agent.persona, False)] if agent.persona else []
            yield PrintedStep(
                f"{name}, a language model", notes=[f"Model: {model}."], content=[*persona]
            )
        else:
            script = getattr(agent, "fn", None)
            rule = getattr(script, "move", script)
            yield PrintedStep(
                f"{name}, a program", notes=[f"It answers by {words.value(rule)}."] if rule else []
            )
