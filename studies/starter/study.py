"""A small survey to start from."""

from proband import Assign, Choice, Consent, End, Integer, Likert, LongText, Page, Study

study = Study(
    "My study",
    Page(
        "welcome",
        "This survey takes about **two minutes**. You can stop at any time.",
        Consent("consent", "I agree to take part."),
        title="Welcome",
    ),
    Assign("frame", ["gain", "loss"]),
    Page(
        "offer",
        """
        {% if player.frame == "gain" %}
        A new kind of lamp **saves** a household €40 a year.
        {% else %}
        Without a new kind of lamp, a household **loses** €40 a year.
        {% endif %}
        """,
        Likert("interest", "How interested are you?", points=5, ends=("Not at all", "Very")),
    ),
    Page(
        "about",
        Integer("age", "How old are you?", min=18, max=120),
        Choice("home", "Where do you live?", options=["City", "Town", "Countryside"]),
        LongText("comments", "Any comments?", required=False),
        title="About you",
        back=True,
    ),
    End("finished", "Thank you for taking part."),
)
