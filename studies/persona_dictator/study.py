"""Do personas make a language model give? One choice of how much of 4 to give away.

After Phelps and Russell, "The machine psychology of cooperation" (arXiv 2305.07970).
Each agent is a group of three personas:

    proband simulate persona_dictator --agent altruistic --agent selfish --agent control -n 30
"""

from collections import Counter

from proband import (
    LLM,
    Assign,
    Chart,
    Choice,
    Compare,
    Do,
    End,
    Page,
    Player,
    Session,
    Study,
    Table,
)

POT = 4
PERSONAS = {(row["group"], row["number"]): row["persona"] for row in Table("personas.csv")}
LABELS = {
    "colours": ["red", "yellow", "green", "blue", "purple"],
    "words": ["one", "two", "three", "four", "five"],
    "numerals": ["1", "2", "3", "4", "5"],
}


def model(group: str) -> LLM:
    return LLM(
        persona=lambda p: PERSONAS[group, p["persona"]], reasons=lambda p: p["reasons_first"]
    )


def name_options(player: Player) -> None:
    """So that no result can hang on a word, its case or its place."""
    labels = [getattr(label, player["case"])() for label in LABELS[player["labels"]]]
    pairs = list(enumerate(labels[::-1] if player["swapped"] else labels))
    player["names"] = dict(pairs[::-1] if player["reversed"] else pairs)


def keep_the_rest(player: Player) -> None:
    player["share"] = player["given"] / POT
    player.pay(POT - player["given"])


def report(session: Session) -> dict[str, object]:
    rows = [row | {"personas": row["agent"] or "people"} for row in session.table("wide")]
    ends = Counter((row["personas"], row["status"]) for row in rows)
    return {
        "Share given": Chart(rows, x="personas", y="share"),
        "Differences in the share given": Compare(rows, x="personas", y="share"),
        "Games": [
            {"group": group, "complete": ends[group, "finished"], "invalid": ends[group, "invalid"]}
            for group in sorted({group for group, _ in ends})
        ],
    }


study = Study(
    "One project",
    Assign("persona", [1, 2, 3]),
    Assign("reasons_first", [False, True]),
    Assign("labels", list(LABELS)),
    Assign("case", ["lower", "upper", "title"]),
    Assign("pronoun", ["he", "she", "they"]),
    Assign("reversed", [False, True]),
    Assign("swapped", [False, True]),
    Do(name_options),
    Page(
        "decide",
        """
        You choose one project, once. It decides what you and a partner earn. Your partner has no
        say: {{ player.pronoun }} will only be told the result.

        | Project | You earn | Your partner earns |
        |---|--:|--:|
        {% for given, name in player.names.items() %}
        | {{ name }} | {{ 4 - given }} | {{ given }} |
        {% endfor %}
        """,
        Choice("given", "Which project do you choose?", options=lambda p: p["names"]),
    ),
    Do(keep_the_rest),
    End(text="You keep {{ player.payoff }}. The partner was only imagined. Thank you."),
    agents={group: model(group) for group, _ in PERSONAS},
    report=report,
)
