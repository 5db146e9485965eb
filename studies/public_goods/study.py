"""A linear public-goods game in groups of four. `--set punishment=true` adds a second stage."""

from decimal import ROUND_HALF_UP, Decimal

from proband import (
    Block,
    Chart,
    Do,
    End,
    Group,
    If,
    Integer,
    Match,
    Page,
    Player,
    Repeat,
    Session,
    Study,
    Wait,
)

ENDOWMENT = 20
COST_TO_TARGET = 3
PAYMENT = "Points earned: {{ player.payoff }}. You get **{{ player.payment | money }}** in all."
ALONE = "All the others have left, so the study ends here. " + PAYMENT
SMALLER_GROUP = """
{% if player.others | length < 3 %}
> Someone has left. Your group now has **{{ player.others | length + 1 }} members**.
{% endif %}
"""


def together(page: Page, name: str, seconds: int) -> Block:
    """Put a page and the wait for the others under one clock, which the whole group sees.

    The block's Wait is skipped if the time runs out, so work out payoffs in a Wait after it.
    """
    return Block(page, Wait(name=name), timeout=seconds, per="group")


def note_miss(player: Player) -> None:
    player["missed"] = player.timed_out


def share_pot(group: Group) -> None:
    group["size"] = len(group.players)
    group["pot"] = sum(p["contribution"] for p in group.players)
    # Decimal keeps 25.2 from becoming 25.200000000000003.
    multiplier = Decimal(str(group.session.settings["multiplier"]))
    share = group["pot"] * multiplier / group["size"]
    group["share"] = share.quantize(Decimal("0.01"), ROUND_HALF_UP)
    for p in group.players:
        p["earned"] = ENDOWMENT - p["contribution"] + group["share"]
        p.pay(p["earned"], "public good")


def punish(group: Group) -> None:
    for p in group.players:
        p["spent"] = sum(p["points"].values())
        received = sum(other["points"].get(p.number, 0) for other in p.others)
        # Punishment can take this round's earnings, but no more.
        p["lost"] = min(COST_TO_TARGET * received, p["earned"])
        p.pay(-p["spent"] - p["lost"], "punishment")


def report(session: Session) -> dict[str, object]:
    rows = session.table("long")
    # The members of a group influence each other, so each group counts as one observation.
    return {
        "Contributions": Chart(rows, x="round", y="contribution", unit="group", kind="line"),
        "Earnings by group": Chart(session.table("wide"), x="group", y="payoff"),
    }


study = Study(
    "A joint project",
    Page(
        "rules",
        """
        You are in one group of four for {{ settings.rounds }} rounds. In each, you get
        **20 points** and choose how many to put into a joint project. You keep the rest.

        The project's points are multiplied by {{ settings.multiplier }} and shared equally.
        {% if settings.punishment %}

        You may then give each other member at most 5 deduction points. Each costs you 1 point, and
        them 3. Deductions from others take at most what you have earned in that round.
        {% endif %}

        Each point is worth {{ 0.02 | money }}. You also get {{ 3 | money }} for taking part.

        You have 90 seconds for each decision. If you have entered nothing by then, it counts as 0.
        If your time to put in points runs out twice in a row, the study ends for you.

        If someone leaves, you are told, and the project is shared among those who remain.
        """,
        title="How it works",
        briefing=True,
    ),
    Match(4, timeout=600, dropout="continue"),
    Repeat(
        lambda p: p.session.settings["rounds"],
        together(
            Page(
                "contribute",
                SMALLER_GROUP,
                Integer("contribution", "How many of your 20 points do you put in?", min=0, max=20),
                title="Round {{ player.round }} of {{ settings.rounds }}",
                on_timeout={"contribution": 0},
            ),
            "all_have_put_in",
            90,
        ),
        Do(note_miss),
        If(
            lambda p: p["missed"] and p.previous("missed", False),
            End("too_slow", "Your time ran out twice in a row, so the study ends here. " + PAYMENT),
        ),
        Wait(share_pot),
        If(lambda p: not p.others, End("partner_left", ALONE, name="alone")),
        If(
            lambda group: group.session.settings["punishment"],
            together(
                Page(
                    "punish",
                    SMALLER_GROUP,
                    "You put in {{ player.contribution }}. How many deduction points do you give?",
                    Integer(
                        "points",
                        "Member {{ item.member }}, who put in **{{ item.contribution }}**",
                        each=lambda p: p.others,
                        min=0,
                        max=5,
                    ),
                    title="Deduction points",
                    on_timeout={"points": 0},
                ),
                "all_have_deducted",
                90,
            ),
            Wait(punish),
            per="group",
        ),
        together(
            Page(
                "results",
                SMALLER_GROUP,
                """
                {% if player.missed %}Your time ran out, and you put in {{ player.contribution }}.
                {% endif %}

                | | Points |
                |---|--:|
                | You kept | {{ 20 - player.contribution }} |
                | Your share of the project's {{ group.pot }} | {{ group.share }} |
                {% if settings.punishment %}
                | Deduction points that you gave | {{ 0 - player.spent }} |
                | Deductions from others | {{ 0 - player.lost }} |
                {% endif %}
                | **All rounds so far** | **{{ player.payoff }}** |
                """,
                title="Results of round {{ player.round }}",
            ),
            "all_have_read",
            45,
        ),
    ),
    End("finished", "Thank you for taking part. " + PAYMENT),
    endings=[
        End("unmatched", "We are sorry: no group could be formed for you. " + PAYMENT),
        End("partner_left", ALONE),
        End("dropped", "You were away while the others were waiting. " + PAYMENT),
        End("removed", "The experimenter has ended the study for you. " + PAYMENT),
    ],
    settings={"rounds": 10, "multiplier": 1.6, "punishment": False},
    currency="EUR",
    point_value="0.02",
    show_up_fee=3,
    report=report,
)
