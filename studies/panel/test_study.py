from datetime import datetime, timedelta
from pathlib import Path

from proband.testing import Sandbox

FOLDER = Path(__file__).parent
MONDAY_NOON = datetime(2030, 1, 7, 12)


def after_the_first_wave():
    box = Sandbox(FOLDER, now=MONDAY_NOON)
    ann = box.join()
    ann.submit(agreed=True, email="ann@example.org")
    ann.submit(rested_before=3)
    ann.close_tab()
    return box, ann


def test_each_wave_that_is_done_is_paid_and_a_missed_day_is_not():
    box, ann = after_the_first_wave()
    assert "SLEEP1" in ann.text
    box.advance(timedelta(days=2))
    assert "second part of the sleep study" in ann.mails[0]
    ann.submit(willing=5)
    box.advance(timedelta(hours=8))
    for day in range(1, 6):
        if day != 2:
            ann.submit(hours=7, followed=True)
        box.advance(timedelta(days=1))
    box.advance(timedelta(days=1))
    ann.submit(rested_after=4)
    (row,) = box.table()
    assert [row["diary__status__1"], row["diary__status__2"]] == ["done", "missed"]
    assert (ann.status, ann.player.payment) == ("finished", 5)
    assert "SLEEP3" in ann.text


def test_someone_who_misses_the_second_wave_is_reminded_once_and_then_lost():
    box, ann = after_the_first_wave()
    box.advance(timedelta(days=6))
    assert [mail.startswith("Reminder") for mail in ann.mails] == [False, True]
    assert (ann.status, ann.player.payment) == ("lost", 1)
