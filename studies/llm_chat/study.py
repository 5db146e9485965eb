"""A person talks with a language model, and then rates it. The model's manner is the treatment."""

from proband import (
    LLM,
    Assign,
    Chart,
    Chat,
    Compare,
    End,
    If,
    Likert,
    LongText,
    Page,
    Player,
    Session,
    Study,
)

MANNERS = {
    "warm": "Be warm and curious, and ask the other person about their own view.",
    "plain": "Be matter-of-fact, and keep to the point.",
}
QUALITIES = {
    "helpful": "It was helpful.",
    "pleasant": "It was pleasant.",
    "human": "It seemed human.",
}
DEBRIEF = """

We study how a language model's manner changes what people think of it. The model is told to be
either warm or matter-of-fact, at random. Thank you for taking part.
"""
NO_REPLY = "We are sorry: the language model did not answer, so there is nothing to rate." + DEBRIEF


def persona(player: Player) -> str:
    return (
        f"You are chatting with someone about {player.session.settings['topic']}. "
        f"{MANNERS[player['manner']]} Answer in two or three sentences."
    )


def got_no_reply(player: Player) -> bool:
    replies = (row for row in player.records("chat") if row["sender"] is None and not row["fixed"])
    return not any(row["text"] for row in replies)


def report(session: Session) -> dict[str, object]:
    guests = [row for row in session.table("wide") if row["rating__helpful"] is not None]
    ratings = [
        {"manner": row["manner"], "quality": quality, "rating": row[f"rating__{quality}"]}
        for row in guests
        for quality in QUALITIES
    ]
    return {
        "Ratings, from 1 to 7": Chart(ratings, x="quality", y="rating", by="manner"),
        "Messages that the guest wrote": Chart(guests, x="manner", y="chat__turns"),
        **{
            f"Effect of the manner: {quality}": Compare(guests, x="manner", y=f"rating__{quality}")
            for quality in QUALITIES
        },
    }


study = Study(
    "A short chat",
    Page(
        "welcome",
        "You will chat with a language model about {{ settings.topic }}, and then rate it.",
        "What you write is sent to the model's provider and stored, so leave out anything private.",
    ),
    Assign("manner", list(MANNERS)),
    Page(
        "talk",
        Chat(
            "chat",
            agent="host",
            opening="Hello! Shall we talk about {{ settings.topic }}? What comes to your mind?",
            min_turns=2,
            max_turns=10,
        ),
        button="End the chat",
        timeout=lambda player: 60 * player.session.settings["minutes"],
    ),
    If(got_no_reply, End("no_reply", NO_REPLY)),
    Page(
        "rate",
        Likert("rating", "How was your partner?", each=QUALITIES, points=7, ends=("No", "Yes")),
        LongText("comment", "Is there anything to add?", required=False, max=1000),
    ),
    End("finished", DEBRIEF),
    endings=[End("removed", "The experimenter has ended the study for you." + DEBRIEF)],
    settings={"topic": "a place worth a journey", "minutes": 10},
    agents={
        "host": LLM(persona=persona, max_tokens=300),
        "guest": LLM(persona="You like a brief chat, and end it after a few messages."),
    },
    report=report,
)
