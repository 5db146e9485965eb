"""Groups of three discuss a question. In one arm, a language model mediates."""

from proband import (
    LLM,
    Assign,
    Chart,
    Chat,
    Compare,
    End,
    Group,
    If,
    Likert,
    Match,
    Page,
    Player,
    Session,
    Study,
    Wait,
)

CLAIM = "Cars should be banned from the centres of large cities."
ENDS = ("Disagree", "Agree")
TASK = f"Discuss this with the others until the time is up: **{CLAIM}**"
MEDIATOR = f"""
You mediate a discussion of this claim: {CLAIM} Take no side. Invite those who are quiet, and point
out where people agree. Write one or two sentences at a time, and mostly let the others talk.
"""
DEBRIEF = """

We study whether a mediator brings opinions closer together. Half of the groups have a language
model as their mediator, at random. Thank you for taking part.
"""


def seconds(group: Group) -> int:
    return int(60 * group.session.settings["minutes"])


def is_mediated(player: Player) -> bool:
    return bool(player["arm"] == "mediator")


def measure_spread(group: Group) -> None:
    opinions = [player["after"] for player in group.players if player["after"] is not None]
    group["spread"] = max(opinions) - min(opinions) if opinions[1:] else None


def report(session: Session) -> dict[str, object]:
    rows = [row for row in session.table("wide") if row.get("group__spread") is not None]
    # Each group counts once. Groups are numbered anew in each session.
    groups = list({(row["session"], row["group"]): row for row in rows}.values())
    return {
        "Spread of opinions afterwards": Chart(groups, x="arm", y="group__spread"),
        "Effect of the mediator": Compare(groups, x="arm", y="group__spread"),
    }


study = Study(
    "A short discussion",
    Page(
        "welcome",
        """
        You will chat with two other people for {{ settings.minutes }} minutes. A language model
        may take part too. What you write is stored, and may be sent to that model's provider.
        """,
        Likert("before", CLAIM, points=7, ends=ENDS),
    ),
    Match(3, timeout=600, dropout="continue"),
    Assign("arm", ["alone", "mediator"], per="group"),
    If(
        is_mediated,
        Page(
            "mediated",
            TASK,
            Chat(
                "talk",
                agent="mediator",
                shown_as="Mediator (a language model)",
                opening="Welcome! Who would like to begin?",
                silence=30,
            ),
            per="group",
            timeout=seconds,
            button=None,
        ),
        otherwise=Page("unmediated", TASK, Chat("talk"), per="group", timeout=seconds, button=None),
    ),
    Page(
        "opinion",
        Likert("after", CLAIM, points=7, ends=ENDS),
        timeout=120,
        on_timeout={"after": None},
    ),
    Wait(measure_spread),
    End("finished", DEBRIEF),
    endings=[
        End("dropped", "You were away while others were waiting." + DEBRIEF),
        End("removed", "The experimenter has ended the study for you." + DEBRIEF),
    ],
    settings={"minutes": 5},
    agents={
        "mediator": LLM(persona=MEDIATOR, max_tokens=150),
        "citizen": LLM(persona="You have a firm opinion, and write short messages.", delay=30),
    },
    report=report,
)
