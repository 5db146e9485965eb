"""The Stroop task: name the ink of a colour word. The browser takes the reaction times.

After J. R. Stroop (1935), "Studies of interference in serial verbal reactions".
"""

from statistics import median

from proband import Captured, Choice, Do, End, ForEach, Page, Player, Study, Table

COLOURS = {"red": "Red (R)", "green": "Green (G)", "blue": "Blue (B)", "yellow": "Yellow (Y)"}


def mark(player: Player) -> None:
    player["congruent"] = player["trial"]["word"] == player["trial"]["ink"]
    player["correct"] = player["response"] == player["trial"]["ink"]


def summarise(player: Player) -> None:
    trials = list(zip(*map(player.history, ("congruent", "correct", "rt")), strict=True))
    player["hits"] = sum(correct for _, correct, _ in trials)
    for name, kind in (("rt_congruent", True), ("rt_incongruent", False)):
        times = [rt for congruent, correct, rt in trials if congruent == kind and correct and rt]
        player[name] = round(median(times)) if times else None


def is_a_time(rt: object, player: Player) -> str | None:
    return None if isinstance(rt, int | float) and rt >= 0 else "Please answer again."


study = Study(
    "Colours and words",
    Page(
        "rules",
        """
        You will see one word at a time. Name the **colour of its ink**, whatever the word says.

        Use the buttons, or the keys **R**, **G**, **B** and **Y**.
        Be as quick as you can without making mistakes.
        """,
        title="How it works",
        button="Begin",
    ),
    ForEach(
        "trial",
        Table("trials.csv"),
        Page(
            "word",
            Choice("response", "Which colour is the ink?", options=COLOURS, widget="buttons"),
            Captured(
                "rt", "Milliseconds from word to response", False, example=650, validate=is_a_time
            ),
            template="trial.html",
            scripts=["trial.js"],
            data=lambda p: {"fixation": p.session.settings["fixation_ms"]},
            button=None,
        ),
        Do(mark),
        shuffle=True,
    ),
    Do(summarise),
    End(
        "finished",
        """
        Thank you. You got {{ player.hits }} of {{ player.history("trial") | length }} right.
        {% if player.rt_congruent and player.rt_incongruent %}

        | Word and ink | Your median time |
        |---|--:|
        | The same | {{ player.rt_congruent }} ms |
        | Different | {{ player.rt_incongruent }} ms |
        {% endif %}
        """,
    ),
    settings={"fixation_ms": 500},
)
