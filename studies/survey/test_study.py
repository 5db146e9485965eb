from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent


def test_minors_are_screened_out():
    ann = Sandbox(FOLDER).join()
    ann.submit(consent=True, age=17)
    assert ann.status == "screened_out"


def test_only_coffee_drinkers_are_asked_how_much():
    ann = Sandbox(FOLDER).join()
    ann.submit(consent=True, age=30)
    ann.submit(diet="vegan", coffee=True, shops=["Market"])
    assert list(ann.errors) == ["cups"]
    ann.submit(diet="vegan", coffee=False, shops=["Market"])
    assert "cups" not in ann.player


def test_the_link_chooses_the_language():
    assert "Wie alt sind Sie?" in Sandbox(FOLDER).join(lang="de").text
