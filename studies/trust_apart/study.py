"""A trust game between two people who are never online together.

Whoever finds no transfer waiting becomes a sender. The next person gets that transfer, tripled,
and decides how much to return. The sender is paid that part later, even though they have ended.
"""

from proband import Claim, Contribute, Do, End, Integer, Page, Player, Study

ENDOWMENT = 10


def keep_the_rest(player: Player) -> None:
    player.pay(ENDOWMENT - player["sent"], "kept")


def settle(player: Player) -> None:
    player.pay(3 * player["got"] - player["back"], "kept")
    if sender := player.author("got"):
        sender.pay(player["back"], "returned")


study = Study(
    "Trust across time",
    Page(
        "rules",
        """
        You play with one other person, who takes part at another time.

        The sender has 10 points, and can send any number of them. What is sent is tripled. The
        receiver then decides how much of that to return. A point is worth {{ 0.1 | money }}.
        """,
    ),
    Claim(
        "got",
        "transfers",
        Page(
            "return",
            "You are the receiver. The sender sent {{ player.got }}, so you have "
            "{{ 3 * player.got }} points.",
            Integer("back", "How many do you return?", min=0, max=lambda p: 3 * p["got"]),
        ),
        Do(settle),
        timeout=1200,
        empty=[
            Page(
                "send",
                "You are the sender.",
                Integer("sent", "How many points do you send?", min=0, max=ENDOWMENT),
            ),
            Do(keep_the_rest),
            Contribute("transfers", lambda player: player["sent"]),
            End(
                "finished",
                "Thank you. So far you have earned {{ player.payment | money }}. Whatever the "
                "receiver returns is added to that later.",
            ),
        ],
    ),
    End("finished", "Thank you. You have earned {{ player.payment | money }}."),
    endings=[End("removed", "The study ends here. You have earned {{ player.payment | money }}.")],
    currency="EUR",
    point_value="0.10",
    show_up_fee=1,
)
