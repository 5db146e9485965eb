"""The language of the receipts that a lab prints."""

import re

import pytest

from support import Site, write_study

STUDY = """
study = Study(
    "Trust", Page("a"), Do(lambda player: player.pay(15)), language=["de", "ar", "ja"],
    currency="EUR", point_value="0.1", show_up_fee=5, errors={"receipt_fee": "Fahrtkosten"},
)
"""
ARABIC = 'msgid "Trust"\nmsgstr "الثقة"\n\nmsgid "Fahrtkosten"\nmsgstr "بدل التنقل"\n'


@pytest.fixture
def site(tmp_path):
    folder = write_study(tmp_path / "s", STUDY, locales__ar_po=ARABIC, locales__ja_po="")
    site = Site(tmp_path, folder)
    site.join("lang=de").post()
    site.join("lang=ar").post()
    site.join("lang=ja")
    yield site
    site.db.close()


def receipts(site):
    html = site.admin().get("sessions/s/receipts")
    return re.findall(r'<section class="receipt" (.*?)</section>', html, re.DOTALL)


def lacking(receipt, *texts):
    return [text for text in texts if text not in receipt]


def test_each_receipt_is_in_its_participants_language_and_the_studys_words(site):
    german, arabic, japanese = receipts(site)
    assert not lacking(german, 'lang="de" dir="ltr"', "Quittung", "Fahrtkosten", "6,50\xa0€")
    assert not lacking(arabic, 'lang="ar" dir="rtl"', "الثقة", "بدل التنقل", "6.50\xa0€")
    assert not lacking(japanese, 'lang="ja"', "領収書", "現時点の追加報酬", "€5.00")


def test_the_admin_can_print_the_ticked_receipts_in_one_language(site):
    admin = site.admin()
    cases = {"de": {"Quittung"}, "en": {"Receipt"}, "xx": {"Quittung", "إيصال استلام"}}
    for code, headings in cases.items():
        html = admin.get(f"sessions/s/receipts?status=&status=finished&lang={code}")
        assert set(re.findall("<h2>(.*?)<", html)) == headings
        assert '<input type="hidden" name="status" value="finished">' in html


def test_receipts_keep_their_language_when_the_study_is_not_served(site):
    site.engine.plans.clear()
    german, arabic, _ = receipts(site)
    assert not lacking(german, "Für die Teilnahme", "6,50\xa0€")
    assert "إيصال استلام" in arabic
