"""People choose between a sure sum and a gamble, and a language model asks them why.

Afterwards, a model can code the interviews by the list in codes.csv:

    proband code interview why --codes codes.csv
"""

from proband import LLM, Choice, End, Interview, Likert, Page, Study

OPTIONS = {"sure": "40 euros for sure", "gamble": "A coin toss for 100 euros or nothing"}

study = Study(
    "A choice, and why you made it",
    Page(
        "choose",
        "Imagine that you are offered two things, and may take one of them.",
        Choice("choice", "Which would you take?", options=OPTIONS),
        """
        A language model will then ask you five short questions about your choice. What you write is
        sent to the model's provider and stored, so leave out anything private.
        """,
    ),
    Interview(
        "why",
        agent="interviewer",
        opening="You chose **{{ player.label_of('choice') }}**. What went through your mind?",
        background="The options were 40 euros for sure, and a coin toss for 100 euros or nothing.",
        # The question beside each topic is asked if the model fails.
        topics={
            "The reasons for their choice": "What mattered most for your choice?",
            "What would change their choice": "What would have made you choose the other one?",
        },
        questions=2,
    ),
    Page(
        "feedback",
        Likert("heard", "How well did the questions fit your answers?", ends=("Badly", "Well")),
    ),
    End("finished", "Thank you. We study how people explain their choices under risk."),
    agents={
        "interviewer": LLM(persona="You are a friendly researcher.", max_tokens=150),
        "respondent": LLM(
            persona="You are a nurse, 45 years old. You answer in a sentence or two."
        ),
    },
)
