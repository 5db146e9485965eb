"""A survey with two equal arms, whose outcome differs by `effect` standard deviations."""

from proband import (
    Assign,
    Compare,
    Consent,
    Integer,
    Number,
    Page,
    Player,
    Scripted,
    Session,
    Study,
    View,
)


def expected(player: Player, page: View) -> dict[str, object]:
    if page.name == "welcome":
        return {"consent": True, "age": player.random.randint(18, 80)}
    shift = player.session.settings["effect"] * (player["arm"] == "treated")
    return {"rating": round(player.random.gauss(shift, 1), 3)}


def report(session: Session) -> dict[str, object]:
    return {"Rating": Compare(session.table("wide"), x="arm", y="rating")}


study = Study(
    "Two arms",
    Page(
        "welcome",
        Consent("consent", "I agree to take part."),
        Integer("age", "How old are you?", min=18, max=120),
    ),
    Assign("arm", ["control", "treated"]),
    Page("rate", "You are in the arm {{ player.arm }}.", Number("rating", "Your rating")),
    settings={"effect": 0.2},
    agents={"expected": Scripted(expected)},
    report=report,
    currency="EUR",
    show_up_fee=2,
)
