"""A conjoint experiment on what people look for in a job: six choices between two offers."""

from proband import Choice, Conjoint, End, Integer, Likert, Page, Study

ATTRIBUTES = {
    "Pay": ["10% below average", "Average", "10% above average", "20% above average"],
    "Hours a week": [32, 36, 40],
    "Way to work": ["10 minutes", "30 minutes", "One hour"],
    "Work from home": ["Never", "Two days a week", "Whenever you like"],
    "Contract": ["For one year", "Permanent"],
    "Employer": ["A small firm", "A large company", "A city council"],
}

study = Study(
    "Which job would you take?",
    Page(
        "welcome",
        """
        Imagine that you are looking for a job. You will see **six pairs of offers**.

        The work itself is the same in all of them. Each time, pick the offer that you would
        rather take, even if you like neither.
        """,
        title="Welcome",
    ),
    Conjoint(
        "offers",
        ATTRIBUTES,
        Page(
            "compare",
            "{{ player.offers }}",
            Choice(
                "pick",
                "Which offer would you rather take?",
                options={1: "Option 1", 2: "Option 2"},
                widget="buttons",
            ),
            Likert(
                "rating",
                "How good is each offer?",
                each={1: "Option 1", 2: "Option 2"},
                ends=("Very poor", "Very good"),
            ),
            title="Two offers",
            back=True,
        ),
        tasks=6,
        choice="pick",
        # Most real contracts are permanent, and a council's pay scale has a ceiling.
        weights={"Contract": {"For one year": 1, "Permanent": 2}},
        forbid=[{"Employer": "A city council", "Pay": "20% above average"}],
    ),
    Page(
        "about",
        Integer("age", "How old are you?", min=16, max=110),
        Choice(
            "work",
            "Do you have a paid job at the moment?",
            options={"full": "Yes, full-time", "part": "Yes, part-time", "none": "No"},
        ),
        title="About you",
        back=True,
    ),
    End("finished", "Thank you. The computer put all the offers together at random."),
    language=["en", "de"],
)
