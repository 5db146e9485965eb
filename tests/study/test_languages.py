"""Proband's own messages in each language, their plurals, and how a study corrects them."""

import datetime as dt
import tomllib
from decimal import Decimal

import pytest
from wtforms.validators import URL

import proband as p
from proband import Page
from proband.core.errors import StudyError
from proband.core.numbers import Rates
from proband.study.loading.loader import load
from proband.study.text.built_in import (
    PLACEHOLDER,
    best_match,
    built_in,
    built_in_languages,
    counted_messages,
)
from proband.study.text.language import Language, parse_locale
from proband.testing import Sandbox
from support import ROOT, box_of, one, run, write_study

CURRENCIES = {
    "en": "GBP", "de": "EUR", "es": "EUR", "fr": "CHF", "it": "EUR", "pt": "BRL", "nl": "EUR",
    "pl": "PLN", "sv": "SEK", "tr": "TRY", "ru": "RUB", "uk": "UAH", "ar": "AED", "he": "ILS",
    "fa": "IRR", "hi": "INR", "zh": "CNY", "ja": "JPY", "ko": "KRW", "id": "IDR",
    "pt_PT": "EUR", "zh_Hant": "TWD",
}  # fmt: skip
FOLDER = ROOT / "engine/proband/study/text/messages"
FILES = {code: (FOLDER / f"{code}.toml").read_text("utf-8") for code in CURRENCIES}
ENGLISH = tomllib.loads(FILES["en"])


def language(code, errors=None, currency=None):
    return Language(code, {}, errors or {}, Rates(currency, Decimal(1), Decimal(0)))


def test_the_manual_lists_exactly_the_languages_that_are_built_in():
    manual = (ROOT / "docs/reference/languages.md").read_text("utf-8")
    assert set(built_in_languages()) == set(CURRENCIES)
    assert [code for code in CURRENCIES if f"| `{code}` |" not in manual] == []


@pytest.mark.parametrize("code", CURRENCIES)
def test_a_language_has_every_message_with_its_placeholders_and_plural_forms(code):
    messages, rule = tomllib.loads(FILES[code]), parse_locale(code).plural_form
    assert list(messages) == list(ENGLISH)
    for key, text in messages.items():
        wanted = sorted(PLACEHOLDER.findall(built_in("en")[key]))
        if key not in counted_messages():
            assert text and sorted(PLACEHOLDER.findall(text)) == wanted, key
            continue
        assert set(text) == {*rule.tags, "other"}, key
        for form, wording in text.items():
            # A form for a single number may spell it out, as the Arabic dual does.
            is_single = sum(rule(n) == form for n in range(200)) == 1
            found = PLACEHOLDER.findall(wording)
            assert found == wanted or (is_single and not found), (key, form)
    assert "model-translated" in FILES[code].partition("\n\n")[0]


@pytest.mark.parametrize("code", CURRENCIES)
def test_a_message_calls_a_button_or_an_option_by_its_label(code):
    say = language(code).message
    assert say("start") in say("welcome") and say("start") in say("returning")
    assert say("other").casefold() in say("other_missing").casefold()


@pytest.mark.parametrize(
    ("code", "key", "sentence", "endings"),
    [
        ("ru", "min_length", "Пожалуйста, введите как минимум {}.",
         "1 символ|2 символа|5 символов|11 символов|21 символ|100 символов"),
        ("ru", "max_length", "Пожалуйста, введите не более {}.",
         "1 символа|2 символов|5 символов|11 символов|21 символа|100 символов"),
        ("pl", "min_length", "Prosimy wpisać co najmniej {}.",
         "1 znak|2 znaki|5 znaków|11 znaków|21 znaków|100 znaków"),
        ("pl", "missing", "Czekamy jeszcze na {}.",
         "1 osobę|2 osoby|5 osób|11 osób|21 osób|100 osób"),
        ("ar", "min_length", "يُرجى كتابة {} على الأقل.",
         "حرف واحد|حرفين|5 أحرف|11 حرفًا|21 حرفًا|100 حرف"),
        ("ar", "missing", "ما زلنا في انتظار {}.",
         "شخص واحد|شخصين|5 أشخاص|11 شخصًا|21 شخصًا|100 شخص"),
        # Lithuanian has the form "one" for 21, which the English that stands in must not take.
        ("lt", "max_length", "Please write no more than {}.",
         "1 character|2 characters|5 characters|11 characters|21 characters|100 characters"),
    ],
)  # fmt: skip
def test_a_count_takes_its_plural_form(code, key, sentence, endings):
    say, name = language(code).message, counted_messages()[key]
    said = [say(key, **{name: n}) for n in (1, 2, 5, 11, 21, 100)]
    assert said == [sentence.format(ending) for ending in endings.split("|")]


@pytest.mark.parametrize(
    ("seconds", "ending"),
    [
        *((one, "1 секунду.") for one in (1.0, Decimal("1.00"), "1")),
        (1.5, "1,5 секунды."),
        ("…", "… секунды."),
    ],
)
def test_the_plural_form_fits_the_number_as_it_is_shown(seconds, ending):
    assert language("ru").message("too_early", seconds=seconds).endswith(f"через {ending}")


def refusals(*lengths, own=None, box=None, **options):
    """What someone is told who writes too little in fields with these least lengths."""
    fields = [p.Text(f"t{n}", min=n, errors=own or {}) for n in lengths]
    ann = box.join() if box else one(Page("page", *fields), **options)
    ann.submit(**{f"t{n}": "x" for n in lengths})
    return list(ann.errors.values())


def test_a_study_rewords_one_plural_form_or_all_of_them():
    few = {"min_length.few": "Хотя бы {min} буквы."}
    assert refusals(2, 5, language="ru", errors=few) == [
        "Хотя бы 2 буквы.",
        "Пожалуйста, введите как минимум 5 символов.",
    ]
    both = few | {"min_length": "Хотя бы {min} букв."}
    assert refusals(2, 5, language="ru", errors=both) == ["Хотя бы 2 буквы.", "Хотя бы 5 букв."]
    assert refusals(2, 5, language="ru", errors=both, own={"min": "Мало."}) == ["Мало.", "Мало."]


def test_a_misspelt_plural_form_is_refused_on_loading():
    with pytest.raises(StudyError, match=r'Did you mean "min_length\.few"'):
        box_of(Page("page"), errors={"min_length.fe": "x"})


@pytest.mark.parametrize(
    ("errors", "said"),
    [
        ({"missing_one": "Just one."}, ["Ожидаются ещё 2 человека.", "Just one."]),
        ({"missing.one": "Just one."}, ["Ожидаются ещё 2 человека.", "Just one."]),
        ({"missing": "{number} to go."}, ["2 to go.", "Ожидается ещё один человек."]),
    ],
)
def test_a_waiting_page_counts_who_is_missing_in_the_studys_words(site_of, errors, said):
    site = site_of(p.Match(size=3), Page("page"), language="ru", errors=errors)
    assert [site.join().find(r'id="missing" role="status">(.*?)<') for _ in said] == said


def test_the_wording_for_exactly_one_is_not_used_for_twenty_one():
    say = language("ru", {"missing_one": "Just one."}).message
    assert say("missing", number=21) == "Ожидается ещё 21 человек."


LENGTHS = 'study = Study("T", Page("p", Text("t2", min=2), Text("t5", min=5)), language="{}")'
GENERAL = 'msgid "Please write at least {min} characters."\nmsgstr "Alle {min}."\n\n'
FEW = 'msgctxt "plural: few"\n' + GENERAL.replace("Alle", "Few")


@pytest.mark.parametrize(
    ("catalog", "said"),
    [
        (GENERAL, ["Alle 2.", "Alle 5."]),
        (GENERAL + FEW, ["Few 2.", "Alle 5."]),
        (FEW, ["Few 2.", "Prosimy wpisać co najmniej 5 znaków."]),
    ],
)
def test_a_catalog_corrects_a_built_in_translation(tmp_path, catalog, said):
    box = Sandbox(write_study(tmp_path, LENGTHS.format("pl"), locales__pl_po=catalog))
    assert refusals(2, 5, box=box) == said


def test_check_warns_of_a_language_without_messages_until_they_are_translated(tmp_path):
    folder = write_study(tmp_path, LENGTHS.format("cs"))
    assert 'no built-in messages in Czech ("cs")' in run("check", folder).output
    run("check", folder, "--write-locales")
    path = folder / "locales/cs.po"
    written = path.read_text("utf-8")
    assert "#. For 2, 3, 4. If" in written
    run("check", folder, "--write-locales")
    assert path.read_text("utf-8").count("msgid") == written.count("msgid")

    header, _, entries = written.partition("\n\n")
    entries = [
        entry.replace('msgstr ""', 'msgstr "Few"' if "plural: few" in entry else 'msgstr "Ano"')
        for entry in entries.split("\n\n")
    ]
    path.write_text("\n\n".join([header, *entries]), "utf-8")
    assert "Warning" not in run("check", folder).output
    assert refusals(2, 5, box=Sandbox(load(folder))) == ["Few", "Ano"]


@pytest.mark.parametrize(("code", "warned"), [("it", False), ("zh-TW", False), ("hi_Latn", True)])
def test_check_is_silent_on_a_language_with_messages_in_its_script(tmp_path, code, warned):
    output = run("check", write_study(tmp_path, LENGTHS.format(code))).output
    assert ("no built-in messages" in output) == warned


@pytest.mark.parametrize(
    ("codes", "word"),
    [
        ("zh zh_CN zh_Hans zh_SG zh_Hans_HK", "下一页"),
        ("zh_TW zh-tw zh_Hant zh_HK zh_MO", "下一頁"),
        ("pt pt_BR pt-BR", "Avançar"),
        ("pt_PT pt_AO pt_MZ", "Seguinte"),
        ("de_CH de_AT", "Weiter"),
        ("he iw", "הבא"),
        ("hi_Latn en_GB", "Next"),
    ],
)
def test_a_regional_code_gets_the_messages_of_its_script_and_variety(codes, word):
    assert {language(code).message("next") for code in codes.split()} == {word}


@pytest.mark.parametrize(
    ("wishes", "offered", "best"),
    [
        ("zh-TW zh", "en zh zh_Hant", "zh_Hant"),
        ("zh-CN", "zh_TW zh_Hans", "zh_Hans"),
        ("zh-hant-hk", "zh_CN zh_TW", "zh_TW"),
        ("zh-TW en", "en zh", "zh"),
        ("pt-AO", "pt pt-PT", "pt-PT"),
        ("pt", "en pt_BR pt_PT", "pt_BR"),
        ("fi de-CH en", "en de_AT de", "de"),
        ("* - x_ fi", "en de", None),
    ],
)
def test_a_browser_gets_the_offered_language_in_its_own_script(wishes, offered, best):
    assert best_match(wishes.split(), offered.split()) == best


def test_a_validator_of_wtforms_speaks_traditional_chinese():
    said = set()
    for code in ("zh", "zh_Hant", "zh_TW"):
        ann = one(Page("page", p.Text("x", validators=[URL()])), language=code)
        ann.submit(x="no")
        said.add(ann.errors["x"])
    assert len(said) == 2


def test_a_right_to_left_sentence_keeps_a_sign_or_a_latin_text_together():
    say = language("he").message
    assert say("min", min=-5) == "נא להזין \u2068-5\u2069 או יותר."
    assert say("min", min=2.5) == "נא להזין 2.5 או יותר."
    assert "\u2068.jpg, .pdf\u2069" in say("file_type", types=".jpg, .pdf")
    assert "\u200e-5.00" in language("ar", currency="EUR").money(-5)


@pytest.mark.parametrize(
    ("code", "shown"),
    [("fa", "5 مارس 2026"), ("he", "5 במרץ 2026"), ("ja", "2026年3月5日"), ("pl", "5 marca 2026")],
)
def test_a_message_has_the_date_in_its_language(code, shown):
    assert shown in language(code).message("min_date", min=dt.date(2026, 3, 5))


@pytest.mark.parametrize(("code", "currency"), CURRENCIES.items())
def test_a_number_or_an_amount_is_read_back_as_it_was_shown(code, currency):
    spoken, fields, typed, meant = language(code, currency=currency), [], {}, {}
    for zero in "0٠۰०０":
        digits = {ord("0") + n: ord(zero) + n for n in range(10)}
        for amount in map(spoken.rates.rounded, map(Decimal, ("1250", "-1234567.5"))):
            for field, text in ((p.Money, spoken.money(amount)), (p.Number, spoken.show(amount))):
                name = f"n{len(fields)}"
                fields.append(field(name))
                typed[name], meant[name] = text.translate(digits), amount
    ann = one(Page("ask", *fields), Page("end"), language=code, currency=currency)
    ann.submit(**typed)
    assert ann.errors == {}
    assert {name: ann.player[name] for name in meant} == meant
