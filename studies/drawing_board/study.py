"""Two people draw one picture together. Each stroke is an action that the page's script sends."""

from typing import Any

from proband import Action, Captured, End, Match, Page, Player, Study, Text

SIZE = 600
MOST_POINTS = 400
MOST_STROKES = 200


def is_a_line(points: Any, player: Player) -> str | None:
    """Refuse anything but a list of points on the board, since a browser can send what it likes."""
    fits = isinstance(points, list) and 0 < len(points) <= MOST_POINTS
    if fits and all(isinstance(point, list) and len(point) == 2 for point in points):
        numbers = [number for point in points for number in point]
        if all(isinstance(number, int) and 0 <= number <= SIZE for number in numbers):
            return None
    return "That line does not fit on the board."


def draw(player: Player, points: list[list[int]]) -> str | dict[str, int]:
    used = player.get("strokes_drawn", 0)
    if used >= MOST_STROKES:
        return "You have used all your strokes."
    player["strokes_drawn"] = used + 1
    player.group.record("strokes", member=player.member, points=points)
    return {"left": MOST_STROKES - used - 1}


def board(player: Player) -> dict[str, Any]:
    strokes = player.group.records("strokes")
    return {"member": player.member, "strokes": strokes, "most_points": MOST_POINTS}


study = Study(
    "Drawing together",
    Page(
        "rules",
        """
        You and another person will draw **a house** on one board. You see each other's lines at
        once, but you cannot talk.

        Draw with the mouse or with a finger.
        """,
        title="How it works",
    ),
    Match(2, timeout=300),
    Page(
        "board",
        """
        Your lines are **{{ "blue" if player.member == 1 else "orange" }}**.

        <div hx-morph-skip>
        <canvas id="board" width="600" height="600" role="img" aria-label="The drawing"></canvas>
        <p id="board-note" role="status"></p>
        </div>
        """,
        Action(
            "draw",
            draw,
            Captured("points", example=[[100, 100], [300, 200]], validate=is_a_line),
            hidden=True,
        ),
        title="Draw a house",
        scripts=["board.js"],
        styles=["board.css"],
        data=board,
        timeout=lambda player: player.session.settings["seconds"],
        button="I am done",
    ),
    Page("after", Text("name", "What would you call your picture?", required=False)),
    End("finished", "Thank you for drawing with us."),
    settings={"seconds": 120},
)
