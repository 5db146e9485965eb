"""A panel in three waves, with an evening diary between the second and the third.

Everyone is assigned to one of two pieces of advice in the first wave. Each wave has a completion
code and a fee of its own. Those who give an address get invitations and reminders by e-mail.
"""

from datetime import time, timedelta

from proband import Assign, Consent, Email, End, Likert, Number, Page, Repeat, Study, Wave, YesNo

ADVICE = {
    "screens": "put your phone away an hour before you go to bed",
    "walk": "take a walk of twenty minutes before dinner",
}
EARNED = "You have earned {{ player.payment | money }} in all."


def rested(name: str) -> Likert:
    return Likert(name, "How rested have you felt this week?", ends=["Not at all", "Very"])


study = Study(
    "A week of better sleep",
    Wave(
        "first",
        Page(
            "consent",
            """
            This study has three parts and a short diary, over about two weeks. You are paid for
            each part that you finish, and you can stop at any time.
            """,
            Consent("agreed", "I agree to take part."),
            Email("email", "Where may we remind you?", required=False, personal=True),
        ),
        Assign("arm", list(ADVICE), quota=200, full=End("full", f"The study is full. {EARNED}")),
        Page("before", rested("rested_before")),
        code="SLEEP1",
        fee=1,
    ),
    Wave(
        "second",
        Page(
            "advice",
            lambda player: f"For the next five days, please {ADVICE[player['arm']]}.",
            Likert("willing", "How willing are you to try?", ends=["Not at all", "Very"]),
        ),
        after=timedelta(days=2),
        window=timedelta(days=3),
        remind=[timedelta(days=1)],
        invitation="The second part of the sleep study is ready. It takes two minutes.",
        missed=End("lost", f"The time for the second part has run out. {EARNED}"),
        code="SLEEP2",
        fee=1,
    ),
    Repeat(
        5,
        Wave(
            "diary",
            Page(
                "today",
                "This is day {{ player.day }} of 5.",
                Number("hours", "How many hours did you sleep last night?", min=0, max=24),
                YesNo("followed", "Did you follow the advice yesterday?"),
            ),
            at=time(20),
            window=timedelta(hours=4),
            remind=[timedelta(hours=2)],
            subject="Your sleep diary, day {{ player.day }}",
            fee=0.25,
        ),
        name="day",
    ),
    Wave(
        "third",
        Page("after", rested("rested_after")),
        after=timedelta(days=2),
        window=timedelta(days=5),
        remind=[timedelta(days=1), timedelta(days=3)],
        invitation="The last part of the sleep study is ready.",
        code="SLEEP3",
        fee=2,
    ),
    End("finished", f"Thank you for taking part. {EARNED}"),
    endings=[
        End("missed", f"The time for the last part has run out. {EARNED}"),
        End("removed", f"The researchers have ended the study for you. {EARNED}"),
    ],
    contact="email",
    currency="GBP",
)
