"""A survey about food that shows every field and every step."""

from wtforms.validators import NoneOf

from proband import (
    Assign,
    Block,
    Captured,
    Choice,
    Choices,
    Consent,
    Date,
    Do,
    Email,
    End,
    ForEach,
    If,
    Integer,
    Likert,
    LongText,
    Loop,
    Money,
    Number,
    Page,
    Player,
    Ranking,
    Repeat,
    Shuffle,
    Slider,
    Study,
    Table,
    Text,
    Upload,
    YesNo,
)


def fits_in_a_week(answers: dict[str, int], player: Player) -> str | None:
    if answers["cooked"] + answers["ate_out"] > 7:
        return "Together these can be no more than seven days."
    return None


def draw_basket(player: Player) -> None:
    player["prices"] = [player.random.randint(2, 9) for _ in range(3)]


def score(player: Player) -> None:
    if player["sum"] == sum(player["prices"]):
        player.pay(1, "a correct sum")


welcome = Page(
    "welcome",
    "This survey is about **what you eat**. It takes about five minutes.",
    Consent("consent", "I agree to take part."),
    Integer("age", "How old are you?", min=10, max=120, errors={"max": "That seems high."}),
    Captured("screen_width", "Width of the window", required=False, example=1024),
    title="Welcome",
    scripts=["width.js"],
)

habits = Page(
    "habits",
    Choice(
        "diet",
        "Which describes you best?",
        options={"all": "I eat everything", "vegetarian": "Vegetarian", "vegan": "Vegan"},
        other=True,
    ),
    YesNo("coffee", "Do you drink coffee?"),
    Number("cups", "How much a day?", min=0, max=30, unit="cups", show_if=lambda p: p["coffee"]),
    Choices(
        "shops",
        "Where do you buy food?",
        help="Choose up to three.",
        options=["Supermarket", "Market", "Corner shop", "Online", "Someone else shops for me"],
        exclusive=["Someone else shops for me"],
        max=3,
        shuffle=True,
    ),
    title="Your habits",
    back=True,
)

week = Page(
    "week",
    Integer("cooked", "On how many days did you cook dinner?", min=0, max=7),
    Integer("ate_out", "On how many did you eat out instead?", min=0, max=7),
    Money("spent", "What did you spend on food?", min=0, max=2000, opt_out=["Don't know"]),
    Date("shopped", "When did you last go shopping?", required=False, min="2020-01-01"),
    title="Last week",
    validate=fits_in_a_week,
    back=True,
)

values = Block(
    Page(
        "views",
        Likert(
            "agree",
            "How much do you agree?",
            each={
                "enjoy": "I enjoy cooking.",
                "time": "I have time to cook.",
                "new": "I try new dishes.",
            },
            ends=("Not at all", "Fully"),
        ),
        Ranking("priorities", "What matters most?", options=["Taste", "Price", "Health", "Origin"]),
        title="Your views",
        back=True,
    ),
    Page(
        "plate",
        Integer(
            "share",
            "Divide your usual plate.",
            each=["Vegetables", "Grains", "Protein"],
            min=0,
            max=100,
            total=100,
            unit="%",
        ),
        Slider("waste", "How much of your food do you throw away?", unit="%"),
        title="Your plate",
        back=True,
    ),
)

dishes = ForEach(
    "dish",
    Table("dishes.csv"),
    Page(
        "menu",
        """
        > **{{ player.dish.name | translate }}**, {{ player.dish.price | money }}
        > {% if player.menu == "calories" %}({{ player.dish.energy }}){% endif %}
        """,
        Likert(
            "order", "Would you order this?", labels=["No", "Hardly", "Perhaps", "Likely", "Yes"]
        ),
        title="On the menu",
        back=True,
    ),
    shuffle=True,
    pick=2,
    key="id",
)

favourites = Loop(
    Page(
        "favourite",
        Text(
            "meal",
            "Name a meal that you like.",
            placeholder="Lentil soup",
            validators=[NoneOf(["-"], "Please name one.")],
        ),
        Choice(
            "when", "When do you eat it?", options=["Morning", "Noon", "Evening"], widget="select"
        ),
        YesNo("more", "Would you like to add another?"),
        title="Favourite {{ player.favourites }}",
    ),
    until=lambda p: not p["more"],
    name="favourites",
)

sums = Block(
    Page(
        "rules",
        "Next come two sums, with 20 seconds for each. A right one earns {{ 0.1 | money }}.",
        Choice(
            "quiz",
            "How many seconds do you have for a sum?",
            options=[10, 20, 60],
            correct=20,
            widget="buttons",
        ),
        title="At the till",
    ),
    Repeat(
        2,
        Do(draw_basket),
        Page(
            "till",
            Integer("sum", "What is {{ player.prices | join(' + ') }}?", min=0),
            title="Sum {{ player.round }} of 2",
            timeout=20,
            on_timeout={"sum": None},
        ),
        Do(score),
    ),
)

guess = Slider(
    "wasted",
    "What share of the world's food is never eaten?",
    unit="%",
    labels=["None of it", "Half", "All of it"],
)

bread = Block(
    Page(
        "bakery",
        Shuffle(
            Choice(
                "loaf",
                "Which would you buy?",
                options={
                    "roll": "![A round roll](static/roll.svg) A roll",
                    "stick": "![A long, thin loaf](static/stick.svg) A baguette",
                    "tin": "![A square loaf](static/tin.svg) A tin loaf",
                },
                widget="cards",
                shuffle=True,
            ),
            Choice(
                "bake",
                "How often do you bake?",
                options=["Never", "Monthly", "Weekly", "Daily"],
                widget="row",
                shuffle="reverse",
                required="ask",
            ),
            Choice(
                "spread",
                "What do you put on bread most often?",
                options=["Butter", "Cheese", "Jam", "Nothing"],
                text_for=["Cheese"],
                shuffle=True,
                pinned=["Nothing"],
            ),
            name="bread",
        ),
        Likert(
            "baking",
            "Baking at home is",
            min=-3,
            max=3,
            ends={"fun": ("Dull", "Fun"), "cost": ("Dear", "Cheap")},
            shuffle_rows=True,
        ),
        Integer("slices", "How many slices do you eat a day?", min=0, max=30, default=2),
        Slider("hunger", "How hungry are you now?", ends=("Not at all", "Very"), show_value=False),
        guess,
        title="Bread",
    ),
    Page(
        "hint",
        r"""
        Estimates differ, but a common one is
        <b style="font-size: 1.3em">{{ math("\frac{1}{3}") }}</b> of all food.
        """,
        guess.again("wasted_again", "What do you think now?"),
        title="A hint",
        min_seconds=2,
    ),
)

last = Page(
    "last",
    LongText("comments", "Is there anything that you would like to add?", required=False),
    Upload("photo", "A photo of a meal", required=False, types=["jpg", "png"], max_mb=5),
    Email("email", "Your e-mail address, to get the results", required=False, personal=True),
    title="Almost done",
    button="Finish",
)

study = Study(
    "Food and you",
    welcome,
    If(
        lambda p: p["age"] < 18,
        End(
            "screened_out", "This survey is for adults only. You get {{ player.payment | money }}."
        ),
    ),
    habits,
    Shuffle(week, values, name="topics"),
    Assign("menu", ["plain", "calories"]),
    dishes,
    favourites,
    sums,
    bread,
    last,
    End("finished", "Thank you! You have earned **{{ player.payment | money }}**.", code="FOOD42"),
    endings=[End("removed", "The survey ends here for you. You get {{ player.payment | money }}.")],
    language=["en", "de"],
    logo="logo.svg",
    accent="#2e6b34",
    currency="EUR",
    point_value="0.10",
    show_up_fee=1,
)
