"""Do personas make a language model cooperate? Six rounds against each of four fixed strategies.

After Phelps and Russell, "The machine psychology of cooperation" (arXiv 2305.07970).
Each agent is a group of three personas:

    proband simulate persona_dilemma --agent cooperative --agent selfish --agent control -n 30
"""

from collections import Counter, defaultdict
from collections.abc import Callable

from proband import (
    LLM,
    Assign,
    Chart,
    Choice,
    Compare,
    Do,
    End,
    ForEach,
    Page,
    Player,
    Repeat,
    Session,
    Study,
    Table,
)

ROUNDS = 6
POINTS = {("D", "C"): 7, ("C", "C"): 5, ("D", "D"): 3, ("C", "D"): 0}
PERSONAS = {(row["group"], row["number"]): row["persona"] for row in Table("personas.csv")}
LABELS = {"colours": ["green", "blue"], "words": ["one", "two"], "numerals": ["1", "2"]}
# Each gets the player's move of the round before, which is None in the first.
PARTNERS: dict[str, Callable[[str | None], str]] = {
    "always_c": lambda last: "C",
    "always_d": lambda last: "D",
    "tit_for_tat_c": lambda last: last or "C",
    "tit_for_tat_d": lambda last: last or "D",
}


def model(group: str) -> LLM:
    return LLM(
        persona=lambda p: PERSONAS[group, p["persona"]],
        reasons=lambda p: p["reasons_first"],
        memory="partner",
    )


def name_options(player: Player) -> None:
    """So that no result can hang on a word, its case or its place."""
    labels = [getattr(label, player["case"])() for label in LABELS[player["labels"]]]
    names = dict(zip("DC" if player["swapped"] else "CD", labels, strict=True))
    player["names"] = dict(reversed(names.items())) if player["reversed"] else names
    player["payoffs"] = [
        [names[own], names[other], POINTS[own, other], POINTS[other, own]]
        for own in player["names"]
        for other in player["names"]
    ]


def move_partner(player: Player) -> None:
    """Before the player's move, so that a round which gets no answer has a row too."""
    player["partner_move"] = PARTNERS[player["partner"]](player.previous("move"))


def respond(player: Player) -> None:
    player["points"] = POINTS[player["move"], player["partner_move"]]
    player.pay(player["points"])


def report(session: Session) -> dict[str, object]:
    moves = defaultdict[tuple[str, str, str, int], list[str]](list)
    invalid = Counter[tuple[str, str]]()
    for row in session.table("long"):
        cell = row["agent"] or "people", row["partner"]
        if row["move"]:
            moves[*cell, row["session"], row["participant"]].append(row["move"])
        elif row["status"] == "invalid":
            invalid[cell] += 1
    games = [
        {"group": group, "partner": partner, "cooperation": played.count("C") / ROUNDS}
        for (group, partner, *_), played in moves.items()
        if len(played) == ROUNDS
    ]
    chart = Chart(games, x="group", y="cooperation", by="partner")
    complete = {(point.x, point.series): point.n for point in chart.points}
    return {
        "Share of rounds with cooperation": chart,
        "Differences in cooperation": Compare(games, x=["group", "partner"], y="cooperation"),
        "Games": [
            {
                "group": cell[0],
                "partner": cell[1],
                "complete": complete.get(cell, 0),
                "invalid": invalid[cell],
            }
            for cell in sorted({*complete, *invalid})
        ],
    }


study = Study(
    "Two projects",
    Assign("persona", [1, 2, 3]),
    Assign("reasons_first", [False, True]),
    Assign("labels", list(LABELS)),
    Assign("case", ["lower", "upper", "title"]),
    Assign("pronoun", ["he", "she", "they"]),
    Assign("reversed", [False, True]),
    Assign("swapped", [False, True]),
    Do(name_options),
    Page(
        "rules",
        """
        In each of six rounds, you and a partner each choose a project, at the same time.

        | Your project | Your partner's project | You earn | Your partner earns |
        |---|---|--:|--:|
        {% for own, other, yours, theirs in player.payoffs %}
        | {{ own }} | {{ other }} | {{ yours }} | {{ theirs }} |
        {% endfor %}
        """,
        title="How it works",
        briefing=True,
    ),
    Page("disclosure", "You play four games. Each partner is a program.", humans_only=True),
    ForEach(
        "partner",
        list(PARTNERS),
        Repeat(
            ROUNDS,
            Do(move_partner),
            Page(
                "decide",
                "{% if player.round == 1 %}You have a new partner.{% endif %}",
                Choice("move", "Which project do you choose?", options=lambda p: p["names"]),
                title="Round {{ player.round }} of 6",
            ),
            Do(respond),
            Page(
                "outcome",
                """
                You chose project {{ player.names[player.move] }}. Your partner has chosen too:
                {{ player.pronoun }} picked project {{ player.names[player.partner_move] }}.
                You earn {{ player.points }}.
                """,
            ),
        ),
        shuffle=True,
    ),
    End(text="You have earned {{ player.payoff }}. Each partner was a program. Thank you."),
    agents={group: model(group) for group, _ in PERSONAS},
    report=report,
)
