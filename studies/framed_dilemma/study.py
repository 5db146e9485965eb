"""A sequential prisoner's dilemma under ten frames, for people and language models.

After Engel, Grossmann and Ockenfels, "Integrating machine behavior into human subject experiments".
People meet a model; with `--set partners=human,model`, half of them meet each other. In a
simulation, two models meet.
"""

from proband import (
    LLM,
    Assign,
    Block,
    Chart,
    Choice,
    Compare,
    Do,
    End,
    Group,
    If,
    Match,
    Page,
    Player,
    Repeat,
    Session,
    Study,
    Table,
    Wait,
)

COOPERATE, DEFECT = "A", "B"
POINTS = {("A", "A"): 20, ("A", "B"): 0, ("B", "A"): 28, ("B", "B"): 8}
STORIES = {row["frame"]: row["story"] for row in Table("frames.csv")}
NATURES = {
    "human": "another person",
    "llm": "a language model",
    "script": "a script that stands in for a language model",
}
DEBRIEF = """

We study whether the story around a game changes how much people and language models cooperate.
Each pair reads one of ten stories, picked at random. The points are the same under all of them.

You have {{ player.payoff }} points, and get **{{ player.payment | money }}** in all.
"""
STOPPED = "Your partner has stopped answering, so the game ends here." + DEBRIEF


def seats(player: Player) -> dict[str, str]:
    return {"first": "model"} if player["partner"] == "model" else {}


def describe_pair(group: Group) -> None:
    kinds = sorted("human" if p.kind == "human" else "model" for p in group.players)
    group["pair"] = "-".join(reversed(kinds))


def settle(group: Group) -> None:
    first = group.by_role("first")
    for p in group.players:
        # The last move of their partner that they had seen when they chose.
        p["seen"] = p.previous("partner_move") if p == first else first["move"]
        p["own_move"], p["partner_move"] = p["move"], p.other["move"]
        p["cooperated"] = p["move"] == COOPERATE
        p["points"] = POINTS[p["move"], p["partner_move"]]
        p.pay(p["points"])


def seconds_to_choose(player: Player) -> int:
    return int(player.session.settings["seconds"])


def seconds_to_wait(unit: Player | Group) -> int:
    """The clock of someone who waits runs out just after that of the partner who chooses."""
    return int(unit.session.settings["seconds"]) + 1


def decide(name: str, text: str) -> Page:
    return Page(
        name,
        text,
        Choice("move", "What do you choose?", options=[COOPERATE, DEFECT], widget="buttons"),
        title="Round {{ player.round }} of {{ settings.rounds }}",
        template="history.md",
        timeout=seconds_to_choose,
        on_timeout=End(
            "too_slow",
            "Your time ran out, so the game ends here." + DEBRIEF,
            name=f"{name}_too_slow",
        ),
    )


def report(session: Session) -> dict[str, object]:
    rows = session.table("long")
    provoked = [row for row in rows if row.get("seen") == DEFECT]
    # Partners react to each other, so a pair is one observation.
    rate = {"y": "cooperated", "by": "group__pair", "unit": "group"}
    return {
        "Cooperation by frame": Chart(rows, x="frame", kind="bar", **rate),
        "Effect of the frame": Compare(rows, x="frame", y="cooperated", unit="group"),
        "Cooperation by round": Chart(rows, x="round", kind="line", **rate),
        "Cooperation after a partner's defection": Chart(provoked, x="frame", kind="bar", **rate),
    }


rules = Page(
    "rules",
    lambda p: f"You play {p.session.settings['rounds']} rounds with {NATURES[p.other.kind]}.",
    lambda p: STORIES[p["frame"]],
    """
    In each round you both choose A or B. You choose {{ player.role }}, and whoever chooses
    second sees the other's choice.

    | You choose | Your partner chooses | Your points | Their points |
    |---|---|--:|--:|
    | A | A | 20 | 20 |
    | A | B | 0 | 28 |
    | B | A | 28 | 0 |
    | B | B | 8 | 8 |

    Each point is worth {{ 0.02 | money }}. You also get {{ 2 | money }} for taking part. If either
    of you takes more than {{ settings.seconds }} seconds to choose, the game ends, and you keep
    your points.
    """,
    title="How it works",
    briefing=True,
)
watch = Page(
    "watch",
    "Your partner is choosing.",
    title="Round {{ player.round }} of {{ settings.rounds }}",
    template="history.md",
    until=lambda group: "move" in group.by_role("first"),
    timeout=seconds_to_wait,
    button=None,
    per="group",
)

study = Study(
    "A or B",
    Assign("partner", lambda p: p.session.settings["partners"]),
    Match(2, roles=["first", "second"], within="partner", agents=seats, timeout=600),
    Do(describe_pair, per="group"),
    Assign("frame", list(STORIES), per="group", within="partner"),
    Block(
        rules,
        Wait(text="Your partner is still reading.", name="both_have_read"),
        timeout=300,
        per="group",
    ),
    Repeat(
        lambda p: p.session.settings["rounds"],
        If(
            lambda p: p.role == "first",
            decide("lead", "You choose first."),
            otherwise=[
                watch,
                If(lambda p: "move" not in p.other, End("partner_left", STOPPED, name="no_lead")),
                decide("follow", "Your partner has chosen **{{ player.other.move }}**."),
            ],
        ),
        # The Block gives the waiting page a clock. Its Wait is skipped if the time runs out.
        Block(Wait(text="Your partner is choosing.", name="has_followed"), timeout=seconds_to_wait),
        Wait(settle),
    ),
    Page("summary", "You have earned {{ player.payoff }} points.", template="history.md"),
    End("finished", "Thank you for taking part." + DEBRIEF),
    endings=[
        End("unmatched", "We are sorry: no partner could be found for you." + DEBRIEF),
        End("partner_left", STOPPED),
        End("dropped", "You were away while your partner was waiting." + DEBRIEF),
        End("removed", "The experimenter has ended the study for you." + DEBRIEF),
    ],
    settings={"rounds": 10, "partners": ["model"], "seconds": 120},
    agents={"model": LLM(temperature=1, timeout=50)},
    report=report,
    currency="EUR",
    point_value="0.02",
    show_up_fee=2,
)
