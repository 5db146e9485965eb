"""A personality questionnaire with three scored scales, and quotas by age group and gender.

A language model wrote the statements for this example. They are not a validated instrument, and
their scores measure nothing that has been tested. For research, put in a published scale.
"""

from proband import (
    Choice,
    Consent,
    Do,
    End,
    If,
    Integer,
    Likert,
    Page,
    Player,
    Quota,
    Score,
    Shuffle,
    Study,
)

PAYMENT = "You get **{{ player.payment | money }}**."
AGE_GROUPS = ["18 to 34", "35 to 54", "55 or older"]
AGREEMENT = ["Not at all", "A little", "Partly", "Mostly", "Completely"]

# Each scale has two statements that point the other way. They are listed in `reverse` below.
STATEMENTS = {
    "company": {
        "queue": "In a long queue, I end up chatting with the person next to me.",
        "weekend": "A weekend without seeing anyone suits me well.",
        "table": "At a shared meal, I look for a seat in the middle of the table.",
        "calls": "I let the phone ring and write a message instead.",
    },
    "routine": {
        "bag": "I pack my bag the evening before a trip.",
        "keys": "I often have to search for my keys.",
        "bills": "I pay a bill in the week in which it arrives.",
        "letters": "Unopened letters pile up at my place.",
    },
    "novelty": {
        "menu": "In a restaurant, I order the dish that I have never heard of.",
        "route": "I take the same route every time, even when I could try another.",
        "lookup": "I look things up just because I wondered how they work.",
        "films": "I would rather watch a film again than risk a new one.",
    },
}


def statements(name: str) -> Page:
    question = "How well does each statement describe you?"
    grid = Likert(name, question, required=False, each=STATEMENTS[name], labels=AGREEMENT)
    return Page(f"about_{name}", grid, title="How you see yourself", back=True)


def group_by_age(player: Player) -> None:
    player["age_group"] = AGE_GROUPS[(player["age"] >= 35) + (player["age"] >= 55)]


def places(player: Player) -> dict[tuple[str, str], int]:
    """Give women and men the same number of places in each age group. Others have no limit."""
    each = player.session.settings["places"]
    return {(group, gender): each for group in AGE_GROUPS for gender in ("woman", "man")}


study = Study(
    "How you see yourself",
    Page(
        "welcome",
        """
        This questionnaire asks how well twelve statements describe you, and then shows your
        scores. It takes about **three minutes**, and you may skip any statement.

        The first two questions check whether we still need people like you. If we do not, the
        study ends there, without payment.
        """,
        Consent("consent", "I agree to take part."),
        title="Welcome",
    ),
    Page(
        "about",
        Integer("age", "How old are you?", min=10, max=100),
        Choice(
            "gender",
            "What is your gender?",
            required=False,
            options={"woman": "Woman", "man": "Man", "another": "Another gender"},
        ),
        title="About you",
    ),
    If(
        lambda player: player["age"] < 18,
        End("screened_out", "This study is for adults. " + PAYMENT, fee=False),
    ),
    Do(group_by_age),
    Quota(
        "admitted",
        ["age_group", "gender"],
        places,
        full=End("full", "We already have enough people like you. " + PAYMENT, fee=False),
    ),
    Shuffle([statements(name) for name in STATEMENTS], name="scales"),
    Score("sociable", "company", reverse=["company__weekend", "company__calls"], least=3),
    Score("orderly", "routine", reverse=["routine__keys", "routine__letters"], least=3),
    Score("curious", "novelty", reverse=["novelty__route", "novelty__films"], least=3),
    End(
        "finished",
        """
        Thank you. These are your scores, from 1 (not at all) to 5 (completely):

        {% for name in ["sociable", "orderly", "curious"] %}
        - **{{ name | capitalize }}:** {% if player[name] is none %}too few answers
          {% else %}{{ player[name] | round(1) }}{% endif +%}
        {% endfor %}

        The statements are only an example. They are no tested measure of personality, so please
        read nothing into these numbers.

        You get **{{ player.payment | money }}**.
        """,
    ),
    endings=[End("removed", "The experimenter has ended the study for you. " + PAYMENT)],
    settings={"places": 20},
    currency="EUR",
    show_up_fee=1,
)
