from pathlib import Path

from proband.testing import Sandbox


def test_each_kind_of_trial_comes_equally_often():
    ann = Sandbox(Path(__file__).parent).join()
    ann.submit()
    trials = ann.player["trials"]
    assert len(trials) == 24
    assert {trials.count(trial) for trial in trials} == {6}


def test_someone_who_goes_on_without_finishing_still_reaches_the_end():
    ann = Sandbox(Path(__file__).parent).join()
    ann.submit()
    ann.submit(flanker=None)
    assert "0 of 24" in ann.text
