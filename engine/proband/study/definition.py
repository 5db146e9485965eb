"""Defines `Study`, which holds a study's title, steps and options.

A `Study` is a plain value. It holds no state of any session or participant.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from babel import UnknownLocaleError
from babel.numbers import is_currency

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import did_you_mean
from proband.core.names import step_problem, variable_problem
from proband.core.numbers import Rates, to_decimal
from proband.core.statuses import MISSED, OWN_ENDINGS, TOOK_PART
from proband.study.actions import Action
from proband.study.agents import Agent, Scripted
from proband.study.appearance import checked_accent, checked_logo
from proband.study.builder_options import ADDRESS, STEPS, Argument, BuilderForm, ChildList
from proband.study.chats.chat import Chat
from proband.study.fields.base import checked_errors
from proband.study.hosts import checked_hosts
from proband.study.part import Part, flatten
from proband.study.steps.base import Step, seconds
from proband.study.steps.flow import Block, End
from proband.study.steps.waiting import POLICIES
from proband.study.text.language import parse_locale
from proband.study.text.renderer import ValueOrFunction
from proband.study.units import Session


class Study(Part):
    """Defines a survey or an experiment: a title, followed by the steps that participants take.

    Your `study.py` must call it `study`:

        study = Study("Sleep", Page("night", Integer("hours", "How long did you sleep?")),
                      currency="EUR", show_up_fee=3)

    Keywords after the last step apply to the whole study:

        settings     default values that each session may override, such as {"rounds": 10}
        settings_help  a line about each setting, for the admin's form for a new session
        language     a language code such as "de", or a list of codes
        theme        the look of the pages: "default" or "kiosk"
        logo         a picture in `static/` that every page shows, such as "logo.png"
        accent       the colour of buttons and links, such as "#00695c"
        progress_bar False hides the bar that shows how far someone has got
        allow        other websites whose pictures, media and frames the pages may show
        errors       your own wording for built-in messages
        currency     the code of the currency in which you pay, such as "EUR"
        point_value  how much money one point is worth
        show_up_fee  the money that everyone gets for taking part
        identify     the link's parameter that holds a participant's ID
        contact      the variable with the address to which a `Wave` mails its invitations
        idle         the seconds without an open page after which someone counts as gone
        agents       the programs and language models that can take a seat, by name
        bot          a `Scripted` that tells the test bots how to answer
        endings      your own `End`s for people whose study Proband ends
        actions      your own buttons in the admin
        report       a function of the session that adds tables and charts to the admin
        signals      True counts signals of careless answers, such as pasted text
    """

    builder_form = BuilderForm(
        "Study",
        Argument("title", "Title", "line", start="My study", needed=True),
        Argument("language", "Language", "line", "A code such as en, de, ar or pt_BR."),
        Argument("translations", "Further languages", "lines", "One code on each line.", rare=True),
        Argument(
            "currency", "Currency", "line", "A code such as EUR. Leave it empty if nobody is paid."
        ),
        Argument("point_value", "Money for one point", "number"),
        Argument("show_up_fee", "Fee for taking part", "number"),
        Argument("back", "Every page has a Back button", "flag"),
        Argument("progress_bar", "Show a progress bar", "flag"),
        Argument("logo", "Logo", "line", "A picture in the study's folder static, like logo.png."),
        Argument("accent", "Colour of buttons and links", "line", "A code such as #00695c."),
        Argument("last_page", "Last page for those who finish", "text"),
        Argument("code", "Completion code", "line", "Those who finish see it."),
        Argument("redirect", "Send those who finish on to", "label", ADDRESS),
        Argument(
            "settings",
            "Session settings",
            "table",
            "Values that you choose anew for each session. A default is a number, a text, true or "
            "false. Formulas read one as settings.rounds, and texts as {{ settings.rounds }}.",
            [["", "", ""]],
            among={"name": "Name", "default": "Default", "about": "Description"},
        ),
        Argument("next_button", "Text of the Next button", "line", rare=True),
        Argument("back_button", "Text of the Back button", "line", rare=True),
        Argument("required_message", "Message for a missing answer", "line", rare=True),
        Argument("welcome_message", "Text above the Start button", "line", rare=True),
        Argument(
            "early_ending",
            "Last page for those who cannot finish",
            "text",
            "For those who get no partner, lose one, are too slow or away, or whom you remove.",
            rare=True,
        ),
        Argument("early_code", "Code for those who cannot finish", "line", rare=True),
        Argument("early_redirect", "Send those who cannot finish to", "label", ADDRESS, rare=True),
        Argument(
            "identify",
            "Parameter of the link that has the participant's ID",
            "line",
            "Such as workerId. If empty: PROLIFIC_PID, label or participantId.",
            rare=True,
        ),
        Argument(
            "idle", "Seconds without an open page until someone counts as gone", "number", rare=True
        ),
        Argument(
            "theme",
            "Look",
            "pick",
            among={"default": "Usual", "kiosk": "Kiosk: large, in full screen, without links"},
            rare=True,
        ),
        Argument(
            "allow",
            "Websites from which pages show pictures or videos",
            "lines",
            "One on each line, such as https://example.org",
            rare=True,
        ),
        Argument(
            "contact",
            "Question with the e-mail address for invitations",
            "line",
            "Its name in the data, such as email. Each wave then mails an invitation.",
            rare=True,
        ),
        Argument("signals", "Count signals of careless answers", "flag", rare=True),
        STEPS,
        ChildList("personas", "persona", "Models for simulations"),
        about="Options that apply to the whole study.",
    )

    def __init__(
        self,
        title: str,
        *steps: Any,
        settings: Mapping[str, Any] | None = None,
        settings_help: Mapping[str, str] | None = None,
        language: str | Sequence[str] = "en",
        theme: str = "default",
        logo: str | None = None,
        accent: str | None = None,
        progress_bar: bool = True,
        allow: Sequence[str] = (),
        errors: Mapping[str, str] | None = None,
        currency: str | None = None,
        point_value: str | float | Decimal = 1,
        show_up_fee: str | float | Decimal = 0,
        identify: str | None = None,
        idle: float | None = 300,
        agents: Mapping[str, Agent] | None = None,
        bot: Scripted | None = None,
        endings: Sequence[End] = (),
        actions: Sequence[Action] = (),
        report: Callable[[Session], Mapping[str, Any]] | None = None,
        signals: bool = False,
        code_timeout: float = limits.CODE_SECONDS,
        contact: str | None = None,
    ) -> None:
        if not isinstance(title, str):
            raise self.error('Study needs a title first.\nWrite Study("My study", Page(...)).')
        self.title = title
        self.body = _Body(*steps, End(), name="study")
        self.body.branches = (*self.body.branches, self._endings(endings))
        self.agents = dict(agents or {})
        for name, agent in self.agents.items():
            if not isinstance(agent, Agent) or step_problem(name) or name in POLICIES:
                raise self.error(
                    f"Study cannot take {name!r} as an agent.\n"
                    'Write agents={"a_name": Scripted(function)}. '
                    'An agent cannot be called "end" or "continue".'
                )
        self.settings = dict(settings or {})
        self.settings_help = dict(settings_help or {})
        for name in self.settings_help.keys() - self.settings.keys():
            hint = did_you_mean(str(name), self.settings, "Give it a default in settings=.")
            raise self.error(f'settings_help= describes "{name}", which is no setting.{hint}')
        self.progress_bar = bool(progress_bar)
        self.languages = [language] if isinstance(language, str) else list(language) or ["en"]
        self.theme = theme
        self.errors = checked_errors(errors or {}, self)
        self.identify = (identify,) if identify else ("PROLIFIC_PID", "label", "participantId")
        self.contact = contact
        if contact is not None and variable_problem(contact):
            raise self.error(
                f"Study has {contact!r:.60} for contact=.\n"
                'Give the name of the field that asks for the address, such as contact="email".'
            )
        self.bot = bot
        self.actions = self._actions(actions)
        self.report = report
        self.signals = bool(signals)
        if report is not None:
            self.require_function(report, "report=", "session")
        with self.reporting_errors():
            self.rates = Rates(currency, to_decimal(point_value), to_decimal(show_up_fee))
            self.idle = None if idle is None else seconds(idle)
            self.code_timeout = seconds(code_timeout)
            self.logo, self.accent = checked_logo(logo), checked_accent(accent)
            self.allow = checked_hosts(allow)
        if currency is not None and not is_currency(currency):
            raise self.error(f'"{currency}" is not a currency.\nUse a code such as "EUR".')
        if not (bot is None or isinstance(bot, Scripted)):
            raise self.error("Study needs a Scripted for bot=.\nWrite bot=Scripted(function).")
        for code in self.languages:
            try:
                parse_locale(code)
            except (ValueError, UnknownLocaleError):
                raise self.error(
                    f'"{code}" is not a language.\nUse a code such as "de" or "pt_BR".'
                ) from None

    def _endings(self, given: Sequence[End]) -> list[End]:
        """Return an `End` for each status that Proband itself gives: the author's, or a default."""
        endings = {status: End(status) for status in OWN_ENDINGS}
        endings[TOOK_PART] = _TookPart(TOOK_PART, fee=False)
        if _has_waves(self.body):
            endings[MISSED] = End(MISSED)
        for end in flatten([given]):
            if not isinstance(end, End) or end.status not in endings or end.per != "player":
                raise self.error(
                    f"Study has {end} among its endings.\n"
                    f"Give Ends with one of these statuses: {', '.join(endings)}."
                )
            endings[end.status] = end
        return list(endings.values())

    def _actions(self, given: Sequence[Action]) -> dict[str, Action]:
        """Check the study's buttons for the admin, and return them by name."""
        actions: dict[str, Action] = {}
        for action in flatten([given]):
            if not isinstance(action, Action) or isinstance(action, Chat):
                raise self.error(
                    f"Study has {action} among its actions.\n"
                    'Write actions=[Action("name", function)]; the function gets the session.'
                )
            if actions.setdefault(action.name, action) is not action:
                raise action.error(f"Study has {action} twice.\nRename one of them.")
        return actions

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.title, *self.errors.values())


def _has_waves(step: Step) -> bool:
    return step.kind == "wave" or any(_has_waves(s) for branch in step.branches for s in branch)


class _TookPart(End):
    """Ends the study for someone who is turned away, unless the author has an ending for that.

    It is not in the codebook and has an id that no other step can have, so that the version and the
    ids of a study that was written without it stay as they are.
    """

    in_codebook = False

    def own_id(self) -> str:
        return f"end__{TOOK_PART}"

    def variables(self) -> Iterable[Variable]:
        return ()


class _Body(Block):
    """Holds all of a study's steps, as the root of its tree. Error messages call it "Study".

    Its first branch has the author's steps and a final `End`. Its second has the endings to which
    Proband itself sends players.
    """

    def __str__(self) -> str:
        return "Study"
