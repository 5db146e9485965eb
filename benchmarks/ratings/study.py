"""Has each person rate ten items of a collection, whose size is a setting."""

from proband import Claim, Integer, Page, Repeat, Study

study = Study(
    "Ratings",
    Repeat(
        10,
        Claim(
            "face",
            "faces",
            Page("rate", "{{ player.face.file }}", Integer("trust")),
            start=lambda session: [{"file": f"{n}.png"} for n in range(session.settings["items"])],
            times=10,
        ),
    ),
    settings={"items": 20},
)
