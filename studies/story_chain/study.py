"""A transmission chain: each person retells from memory what the one before them wrote.

Nobody has to be online at the same time. With the setting `models`, a language model joins with
each person and takes a turn of its own, so that people and models retell each other's stories.
"""

from proband import LLM, Claim, Contribute, End, If, LongText, Match, Page, Study

STORIES = [
    "A ferryman lost his only oar in the fog. He rowed on with a frying pan that a passenger had "
    "bought for her sister. On the far bank he refused the fare, and she left him the pan.",
    "A baker found a brass key inside a sack of flour. She tried it on every door in the village "
    "for eleven years. It fitted the lock of her own attic, which she had never thought to open.",
    "Two brothers planted a pear tree on the border between their fields. Each secretly watered "
    "it at night, so that the other would get more fruit. The tree drowned in its third summer.",
]

study = Study(
    "Pass the story on",
    Page(
        "welcome",
        "You will read a short story once, and then tell it from memory for the next reader.",
    ),
    If(
        lambda player: player.session.settings["models"],
        Match(2, roles=["person", "model"], agents={"model": "teller"}, dropout="continue"),
    ),
    Claim(
        "story",
        "stories",
        Page("read", "Read this carefully. You cannot come back to it.", "> {{ player.story }}"),
        Page(
            "retell",
            LongText("retold", "Tell the story as exactly as you can.", min=20),
        ),
        Contribute("stories", lambda player: player["retold"]),
        start=STORIES,
        generations=lambda player: player.session.settings["generations"],
        timeout=900,
        text="Someone is still writing the story that you will read. Please wait a moment.",
    ),
    End("finished", "Thank you. The next reader will get your version."),
    settings={"generations": 8, "models": False},
    settings_help={
        "generations": "How many times each story is retold.",
        "models": "Whether a language model takes a turn for each person who comes.",
    },
    agents={"teller": LLM(persona="You retell stories from memory, in your own words.")},
)
