"""The flanker task: say which way the middle arrow points. It is written in plain JavaScript.

After B. A. Eriksen and C. W. Eriksen (1974), "Effects of noise letters upon the identification of
a target letter in a nonsearch task".
"""

from statistics import median

from proband import Do, End, Page, Player, Study, Task


def draw_trials(player: Player) -> None:
    kinds = [[target, flank] for target in ("left", "right") for flank in ("left", "right")]
    trials = kinds * player.session.settings["repeats"]
    player["trials"] = player.random.sample(trials, len(trials))


def summarise(player: Player) -> None:
    right = [row for row in player.records("flanker") if row.get("correct")]
    player["hits"] = len(right)
    for name, kind in (("rt_congruent", True), ("rt_incongruent", False)):
        times = [row["rt"] for row in right if row["congruent"] == kind]
        player[name] = round(median(times)) if times else None


study = Study(
    "Arrows",
    Page(
        "rules",
        """
        You will see five arrows in a row. Say which way **the middle one** points, whatever the
        others do.

        Use the buttons, or the left and right arrow keys.
        Be as quick as you can without making mistakes.
        """,
        title="How it works",
        button="Begin",
    ),
    Do(draw_trials),
    Task(
        "flanker",
        "flanker/index.html",
        data=lambda p: {"trials": p["trials"], "fixation": p.session.settings["fixation_ms"]},
        example={"trials": 24},
    ),
    Do(summarise),
    End(
        "finished",
        """
        Thank you. You got {{ player.hits }} of {{ player.trials | length }} right.
        {% if player.rt_congruent and player.rt_incongruent %}

        | The other arrows pointed | Your median time |
        |---|--:|
        | The same way | {{ player.rt_congruent }} ms |
        | The other way | {{ player.rt_incongruent }} ms |
        {% endif %}
        """,
    ),
    settings={"repeats": 6, "fixation_ms": 500},
)
