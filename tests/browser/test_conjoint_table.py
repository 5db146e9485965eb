"""The table of a Conjoint in a browser."""

import pytest

from support import start, violations

STUDY = """
    attributes = {"Höchster Bildungsabschluss": ["Fachhochschulreife", "Lehre"], "Alter": [30, 55]}
    study = Study("T", Conjoint("three", attributes, Page(
        "task", "{{ player.three }}", Choice("pick", "Wer?", options=[1, 2, 3]), title="Wahl"
    ), profiles=3), language="ar")
"""


@pytest.mark.slow
def test_three_profiles_fit_a_phone_from_right_to_left(serve, context):
    page = start(context, serve(STUDY))
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        heads = [one.bounding_box() for one in page.get_by_role("columnheader").all()[1:]]
        assert heads[0]["x"] > heads[1]["x"] > heads[2]["x"] and heads[0]["width"] > 95
        for row in page.get_by_role("row").all()[1:]:
            cells = [cell.bounding_box() for cell in row.get_by_role("cell").all()]
            assert [round(cell["x"]) for cell in cells] == [round(head["x"]) for head in heads]
        assert violations(page) == []
