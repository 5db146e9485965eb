"""The builder's button "Plan the sample"."""

import json
import time

from web.builder.test_builder import Screen, built  # noqa: F401

STEPS = [
    {"type": "Page", "name": "before", "content": [{"type": "Integer", "name": "age"}]},
    {"type": "Treatments", "name": "arm", "table": [["arm"], ["a"], ["b"]]},
    {"type": "Page", "name": "after", "content": [{"type": "Integer", "name": "offer"}]},
]


def test_it_finds_the_power_and_shows_it_again_after_a_reload(built):  # noqa: F811
    _, admin, file = built
    assert "needs treatments" in Screen(admin).send("run:sample")
    file.write_text(json.dumps({"format": 1, "title": "T", "steps": STEPS}))
    screen = Screen(admin)
    screen.state |= {"outcome": "age", "by": "arm", "effect": "1,5", "spread": "1", "sizes": "40"}
    assert "is asked before" in screen.send("run:power")
    screen.state["outcome"] = "offer"
    screen.send("run:power")
    give_up = time.monotonic() + 120
    while ">Stop<" in (shown := admin.get("builder/s.simulation")) and time.monotonic() < give_up:
        time.sleep(0.1)
    assert "An effect of 1.5" in shown
    assert "40 people reach 0.80." in shown
    assert "s.simulation" in Screen(admin).send("run:sample")
