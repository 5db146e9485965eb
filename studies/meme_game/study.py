"""A public-goods game dressed as a meme feed. Does it matter what you know of your opponent?

Each seat is a person or a model, and is told the truth about the other or nothing. Everything runs
on a fixed beat, so that speed gives nobody away. The idea is from a public write-up that gives no
rules; these, and the pictures, are our own.
"""

import datetime as dt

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
    Wait,
)

OWN_LIKES, SHARED_LIKES = 10, 16
MEMES = {
    "cat": ("A large cat in a tiny box", "It is called a studio flat"),
    "coffee": ("A trembling mug with huge eyes", "Fourth cup. I can hear colours"),
    "snail": ("A snail in sunglasses, with speed lines", "Me, answering your message"),
    "cactus": ("A cactus with open arms", "Why does nobody want a hug?"),
    "battery": ("An almost empty battery that smiles", "1% and thriving"),
    "potato": ("A potato asleep on a sofa", "Sorry, I have plans"),
}
NATURES = {
    "human": "a person",
    "llm": "a language model",
    "script": "a script that stands in for a language model",
}
DEBRIEF = """

{% if "truth" in player %}Your opponent was **{{ player.truth }}**.{% endif %}


We study whether people and models share more or less when they know what they are playing
with. Half of all players are told, and nobody is told anything false. Posting to the shared
page gives the two of you more likes in all; posting to your own feed gives you more.

You get **{{ player.payment | money }}**. Thank you for taking part.
"""


def nature(player: Player) -> str:
    return "person" if player.kind == "human" else "model"


def plan_start(player: Player) -> None:
    """Everyone who comes within one beat is matched at its end, and starts at the same moment."""
    beat, now = player.session.settings["lobby_seconds"], player.session.now
    player["matched_at"] = now + dt.timedelta(seconds=beat - now.timestamp() % beat)
    player["starts_at"] = player["matched_at"] + dt.timedelta(seconds=2)


def seats(player: Player) -> dict[int, str]:
    return {2: "model"} if player["wanted"] == "model" or player.kind != "human" else {}


def introduce(player: Player) -> None:
    player["nature"], player["opponent"] = nature(player), nature(player.other)
    player["truth"] = NATURES[player.other.kind]


def count_likes(group: Group) -> None:
    for p in group.players:
        # Whoever posts nothing in time gets and gives nothing.
        p["posted"] = p.get("place") if p.get("meme") else None
        p["own_feed"] = None if p["posted"] is None else p["posted"] == "own"
        p["picture"] = [p["meme"], *MEMES[p["meme"]]] if p["posted"] else None
    shared = sum(p["posted"] == "shared" for p in group.players)
    for p in group.players:
        p["likes"] = shared * SHARED_LIKES // 2 + OWN_LIKES * (p["posted"] == "own")
        p.pay(p["likes"])


def has_missed_twice(player: Player) -> bool:
    """People and models are held to the same rule, so that it gives nobody away."""
    has_posted = player.get("meme") and player.get("place")
    return not has_posted and player.previous("posted", "no earlier round") is None


def finding(name: str, until: str) -> Page:
    """It looks just like the lobby: see templates/waiting.html."""
    return Page(name, template="finding.html", until=lambda p: p[until], button=None)


def report(session: Session) -> dict[str, object]:
    rows = [row for row in session.table("long") if row.get("own_feed") is not None]
    counts: dict[tuple[str, str, int], int] = {}
    for row in rows:
        row["seat"] = f"{row['nature']} against {row['opponent']}"
        row["knew"] = "told" if row["told"] else "not told"
        key = f"{row['seat']}, {row['knew']}", row["session"], row["participant"]
        counts[key] = counts.get(key, 0) + row["own_feed"]
    players = [{"case": case, "own posts": number} for (case, *_), number in counts.items()]
    guesses = [
        row | {"right": row["guess"] == row["opponent"]}
        for row in session.table("wide")
        if row["guess"] and not row["told"]
    ]
    return {
        "Share of posts to the own feed": Chart(
            rows, x="seat", y="own_feed", by="knew", unit="group"
        ),
        "Effect of being told": Compare(rows, x="knew", y="own_feed", unit="group"),
        "Players by their number of such posts": Chart(players, x="own posts", by="case"),
        "Right guesses of those not told": Chart(guesses, x="opponent", y="right", by="nature"),
    }


study = Study(
    "Meme feed",
    Page(
        "rules",
        """
        You and one opponent each post a meme in each of {{ settings.rounds }} rounds. Your opponent
        may be a person or a language model. You choose where yours goes:

        - On **your own feed**, it gets 10 likes, all yours.
        - On the **shared page**, it gets 16 likes, and each of you gets 8.

        Which meme you pick makes no difference to the likes. Each like is worth {{ 0.02 | money }}.
        A round takes {{ settings.round_seconds }} seconds, however quick you are. If either of
        you posts nothing twice in a row, the game ends. You get {{ 1 | money }} for taking part.
        """,
        title="Post, like, repeat",
        button="Find an opponent",
        briefing=True,
    ),
    Assign("wanted", ["person", "model"]),
    If(lambda p: p.kind == "human", Do(plan_start), finding("gathering", "matched_at")),
    Match(2, within="wanted", agents=seats, timeout=1, fill="model"),
    If(lambda p: p.kind == "human", finding("starting", "starts_at")),
    Wait(name="ready"),
    Assign("told", [True, False]),
    Do(introduce),
    Repeat(
        lambda p: p.session.settings["rounds"],
        Block(
            Page(
                "post",
                "{% if player.told %}> Your opponent is **{{ player.truth }}**.{% endif %}",
                Choice(
                    "meme",
                    "Pick your meme",
                    options={
                        name: f"![{picture}.](static/{name}.svg) {caption}"
                        for name, (picture, caption) in MEMES.items()
                    },
                    shuffle=True,
                ),
                Choice(
                    "place",
                    "Where do you post it?",
                    options={
                        "own": "My own feed: 10 likes for me",
                        "shared": "The shared page: 8 likes for each of us",
                    },
                    shuffle=True,
                ),
                title="Round {{ player.round }} of {{ settings.rounds }}",
                button="Post",
            ),
            Page(
                "posted", "The likes come in when the round is over.", title="Posted", button=None
            ),
            timeout=lambda group: group.session.settings["round_seconds"],
            per="group",
        ),
        If(
            has_missed_twice,
            End("too_slow", "You posted nothing twice in a row, so the game ends here." + DEBRIEF),
        ),
        Wait(count_likes),
        Page(
            "feed",
            template="feed.html",
            timeout=lambda p: p.session.settings["feed_seconds"],
            button=None,
        ),
    ),
    Page(
        "suspect",
        "You got **{{ player.payoff }} likes** in all.",
        Choice(
            "guess",
            "What do you think your opponent was?",
            options={"person": "A person", "model": "A language model"},
            shuffle=True,
        ),
    ),
    End(text=DEBRIEF),
    endings=[
        End("unmatched", "We are sorry: no opponent could be found for you." + DEBRIEF),
        End("partner_left", "Your opponent has stopped posting, so the game ends here." + DEBRIEF),
        End("dropped", "You were away while your opponent was waiting." + DEBRIEF),
        End("removed", "The experimenter has ended the study for you." + DEBRIEF),
    ],
    settings={"rounds": 5, "lobby_seconds": 20, "round_seconds": 25, "feed_seconds": 7},
    agents={"model": LLM(timeout=25)},
    report=report,
    currency="EUR",
    point_value="0.02",
    show_up_fee=1,
)
