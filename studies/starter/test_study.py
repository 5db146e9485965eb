from pathlib import Path

from proband.testing import Sandbox


def test_answers_reach_the_export():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit(consent=True)
    ann.submit(interest=4)

    ann.submit(age=12, home="Town")
    assert "age" in ann.errors

    ann.submit(age=34, home="Town")
    assert ann.status == "finished"
    assert box.table("wide")[0]["age"] == 34
