"""Stata and SPSS files have levels, formats, real dates and labelled missing values."""

import csv
import datetime as dt
import io
import shutil
import subprocess
from decimal import Decimal

import pandas
import pyreadstat
import pytest

import proband as p
from proband.core.codebook import Variable
from proband.export.formats.registry import FORMATS
from proband.export.shapes.columns import Column
from proband.export.snapshot import ColumnLabel, Sheet
from proband.store.events import Cause, ValueSource
from support import run

needs_pspp = pytest.mark.skipif(
    not shutil.which("pspp"), reason="PSPP, which reads SPSS files, is missing"
)
OPT_OUTS = {"unsure": "Don't know", "private": "Prefer not to say"}
AGREEMENT = {"-3": "Against", **dict.fromkeys(map(str, range(-2, 3)), ""), "3": "For"}


def write(path, sheet):
    with path.open("wb") as file:
        FORMATS[path.suffix[1:]].write(sheet, file)
    return path


def one_field(answers, reasons, opt_outs=OPT_OUTS, kind="integer", options=None, **details):
    """A sheet with the columns of one field "x" that has opt-outs."""
    variables = [
        Variable("x", kind, options=options, details=details),
        Variable("x__opt_out", "opt_out", options=opt_outs),
    ]
    labels = {v.name: ColumnLabel("", v.options, v, Column(v.name)) for v in variables}
    return Sheet(list(labels), [*map(list, zip(answers, reasons, strict=True))], labels)


def pspp(path, commands):
    """The rows of the tables that PSPP prints. It must have nothing to complain about."""
    syntax = f"GET FILE='{path}'.\n{commands}\n"
    shown = subprocess.check_output(["pspp", "-O", "format=csv", "-"], input=syntax, text=True)
    assert "warning" not in shown and "error" not in shown, shown
    return list(csv.reader(io.StringIO(shown)))


@pytest.fixture
def survey(site_of, tmp_path):
    site = site_of(
        p.Assign("arm", [10, 20]),
        p.Page(
            "ask",
            p.Choice("diet", options=["Plants", "Anything"]),
            p.Likert("mood", points=3),
            p.Ranking("best", options=["tea", "milk"]),
            p.Choices("shops", options=["Market", "Web"]),
            p.Integer("age"),
            p.Number("height"),
            p.Money("price"),
            p.Date("moved"),
            p.Text("town"),
            p.Text("more", required=False),
        ),
        currency="EUR",
    )
    tab = site.join()
    site.wait(2.5)
    answers = {"diet": "Plants", "mood": 2, "best": ["milk", "tea"], "shops": "Web", "age": 34}
    tab.post(**answers, height="1.755", price="12", moved="1999-12-31", town="Köln")
    site.join()

    def to(name):
        run("export", "s", "--db", site.path, "-o", tmp_path / name)
        return tmp_path / name

    to.started = site.table()[0]["participant__started"].replace(tzinfo=None)
    return to


def test_spss_gets_levels_formats_dates_and_compression(survey):
    path = survey("x.sav")
    frame, meta = pyreadstat.read_sav(path)
    expected = {
        "participant": ("nominal", "F8.0"),
        "arm": ("nominal", "F8.0"),
        "diet": ("nominal", "F8.0"),
        "mood": ("ordinal", "F8.0"),
        "best__tea": ("ordinal", "F8.0"),
        "shops__Web": ("nominal", "F8.0"),
        "age": ("scale", "F8.0"),
        "height": ("scale", "F8.3"),
        "price": ("scale", "F8.2"),
        "moved": ("scale", "SDATE10"),
        "town": ("nominal", "A5"),
        "more": ("nominal", "A1"),
        "ask__seconds": ("scale", "F8.1"),
        "ask__timed_out": ("nominal", "F8.0"),
        "participant__payment": ("scale", "F8.2"),
        "participant__started": ("scale", "DATETIME20"),
        "session__test": ("nominal", "F8.0"),
    }
    formats = meta.original_variable_types
    assert {name: (meta.variable_measure[name], formats[name]) for name in expected} == expected
    assert frame["moved"][0] == dt.date(1999, 12, 31) and pandas.isna(frame["moved"][1])
    assert abs(frame["participant__started"][0] - survey.started) < dt.timedelta(milliseconds=1)
    assert int.from_bytes(path.read_bytes()[72:76], "little") == 1  # The header's "compression".


@needs_pspp
def test_pspp_shows_the_same_levels_and_formats(survey):
    rows = pspp(survey("x.sav"), "DISPLAY DICTIONARY.\nLIST age height price moved town.")
    levels = {row[0]: row[3] for row in rows if len(row) > 6}
    assert [levels[name] for name in ("diet", "mood", "age")] == ["Nominal", "Ordinal", "Scale"]
    assert ["34", "1.755", "12.00", "1999/12/31", "Köln"] in rows


def test_stata_gets_real_dates(survey):
    frame = pandas.read_stata(survey("x.dta"))
    assert frame["moved"][0] == dt.datetime(1999, 12, 31) and pandas.isna(frame["moved"][1])
    assert frame["participant__started"][0] == survey.started


@pytest.mark.parametrize(("currency", "format"), [("JPY", "F8.0"), ("KWD", "F8.3")])
def test_money_has_the_decimals_of_its_currency(site_of, tmp_path, currency, format):
    site = site_of(p.Page("ask", p.Money("price")), currency=currency)
    site.join().post(price="12")
    run("export", "s", "--db", site.path, "-o", tmp_path / "x.sav")
    assert pyreadstat.read_sav(tmp_path / "x.sav")[1].original_variable_types["price"] == format


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_what_study_code_sets_keeps_its_value(tmp_path, ending):
    zone = dt.timezone(dt.timedelta(hours=2))
    kept = [dt.date(2500, 1, 2), dt.time(9, 30), dt.datetime(1950, 1, 2, 3, 4), 1 / 3, -1e200]
    changed = {
        dt.datetime(2030, 1, 1, 1, tzinfo=zone): dt.datetime(2029, 12, 31, 23),
        dt.timedelta(minutes=2): 120,
        dt.date(1400, 1, 2): "1400-01-02",
        2**60: str(2**60),
        Decimal("NaN"): "NaN",
    }
    values = [*kept, *changed]
    path = write(tmp_path / f"x.{ending}", Sheet([f"c{n}" for n in range(len(values))], [values]))
    frame, _ = getattr(pyreadstat, f"read_{ending}")(path)
    assert frame.iloc[0].tolist() == [*kept, *changed.values()]


@needs_pspp
def test_compression_changes_no_text_of_any_length(tmp_path):
    sizes = [1, 4, 7, 8, 9, 126, 127, 128, 252, 255, 256, 504, 505, 1000, 16_000]
    columns = [f"a_long_answer__{size}" for size in sizes]
    rows = [[letter * size for size in sizes] for letter in ("é", "x", "")]
    path = write(tmp_path / "x.sav", Sheet(columns, rows))
    subprocess.run(["pspp-convert", path, tmp_path / "x.csv"], check=True)
    found = list(csv.reader((tmp_path / "x.csv").read_text("utf-8").splitlines()))
    assert found == [columns, *rows]
    assert pyreadstat.read_sav(path)[0].to_numpy().tolist() == rows


def test_one_long_answer_does_not_swell_every_row(tmp_path):
    path = write(tmp_path / "x.sav", Sheet(["essay"], [["x" * 4000], *[["Fine"]] * 199]))
    assert path.stat().st_size < 200 * 4000 / 6


@pytest.mark.parametrize("ending", ["sav", "dta"])
@pytest.mark.parametrize("last", [0, -9], ids=["on the scale", "from on_timeout"])
def test_a_scale_with_negative_points_keeps_its_labels(tmp_path, ending, last):
    sheet = one_field([-3, 3, last], [None] * 3, kind="likert", options=AGREEMENT)
    read = getattr(pyreadstat, f"read_{ending}")
    frame, _ = read(write(tmp_path / f"x.{ending}", sheet), apply_value_formats=True)
    assert frame["x"].tolist() == ["Against", "For", last]


@needs_pspp
@pytest.mark.parametrize("count", [1, 3, 4, 30])
def test_any_number_of_opt_outs_stay_out_of_a_mean_in_pspp(tmp_path, count):
    opt_outs = {f"o{n}": f"Reason {n}" for n in range(count)}
    answers, reasons = [-3, -1, *[None] * count], [None, None, *opt_outs]
    path = write(tmp_path / "x.sav", one_field(answers, reasons, opt_outs, "likert", AGREEMENT))
    rows = pspp(path, "DESCRIPTIVES x /STATISTICS=MEAN.\nFREQUENCIES x.")
    assert ["x", "2", "-2.00"] in rows
    assert ["Valid", "Against", "1"] in [row[:3] for row in rows]
    assert ["Missing", "Reason 0", "1"] in [row[:3] for row in rows]


@pytest.mark.parametrize(
    ("answer", "opt_outs", "details", "codes"),
    [
        (5, OPT_OUTS, {"min": "0"}, [-99, -98]),
        (5, OPT_OUTS, {"min": "-98"}, [-999, -998]),
        (-99, OPT_OUTS, {"min": "0"}, [-999, -998]),
        (5, OPT_OUTS, {}, [-9_999_999, -9_999_998]),
        (-9_999_999, OPT_OUTS, {}, [-99_999_999, -99_999_998]),
        (5, {"98": "Unsure", "99": "Private"}, {"min": "0", "max": "10"}, [98, 99]),
        (5, {"98": "Unsure", "99": "Private"}, {"min": "0", "max": "120"}, [-99, -98]),
        (5, {"98": "Unsure", "99": "Private"}, {"min": "0"}, [-99, -98]),
    ],
)
def test_spss_codes_cannot_be_answers(tmp_path, answer, opt_outs, details, codes):
    sheet = one_field([answer, None, None], [None, *opt_outs], opt_outs, **details)
    frame, meta = pyreadstat.read_sav(write(tmp_path / "x.sav", sheet), user_missing=True)
    assert frame["x"].tolist() == [answer, *codes]
    assert [found["lo"] for found in meta.missing_ranges["x"]] == codes
    assert meta.variable_value_labels["x"] == dict(zip(codes, opt_outs.values(), strict=True))


def test_opt_outs_beyond_statas_letters_are_plainly_missing(tmp_path):
    opt_outs = {f"o{n}": f"Reason {n}" for n in range(27)}
    path = write(tmp_path / "x.dta", one_field([None] * 3, ["o0", "o25", "o26"], opt_outs))
    frame = pandas.read_stata(path, convert_missing=True, convert_categoricals=False)
    assert list(map(str, frame["x"])) == [".a", ".z", "."]
    assert frame["x__opt_out"].tolist() == [1, 26, 27]


def test_a_corrected_answer_stays_and_a_former_opt_out_is_still_missing(tmp_path):
    sheet = one_field([7, None, None], ["unsure", "removed", "private"])
    frame, meta = pyreadstat.read_dta(write(tmp_path / "x.dta", sheet), user_missing=True)
    assert frame["x"].tolist() == [7, "c", "b"]
    assert meta.variable_value_labels["x"]["c"] == "removed"


def with_opt_outs(field_class):
    """A kind of field that declares opt-outs, and stores None when it is left empty."""

    class Declaring(field_class):
        def blank(self):
            return None

        def variables(self):
            own, *others = super().variables()
            yield from (own, *others)
            rows = {"repeated": own.repeated, "rows": own.rows}
            yield Variable(f"{self.name}__opt_out", "opt_out", options=OPT_OUTS, **rows)

    return Declaring


@pytest.fixture
def opted_out(site_of, tmp_path):
    """Exports someone who opts out of everything but one row in round 1, and answers in round 2."""
    kinds = {
        "agree": (p.Likert, {"each": ["fun", "fair"]}),
        "shops": (p.Choices, {"options": ["Market", "Web"]}),
        "moved": (p.Date, {}),
        "town": (p.Text, {}),
    }
    fields = [with_opt_outs(cls)(name, required=False, **kw) for name, (cls, kw) in kinds.items()]
    site = site_of(p.Repeat(2, p.Page("ask", *fields)))
    tab = site.join()
    reasons = {"agree": {"fair": "private"}, **dict.fromkeys(["shops", "moved", "town"], "unsure")}
    with site.engine.writing("s", Cause.SERVER) as ctx:
        player, values = ctx.player(1), {f"{n}__opt_out": why for n, why in reasons.items()}
        ctx.set(player.key, player.position, values, ValueSource.SUBMITTED)
    tab.post(agree__fun=4)
    tab.post(agree__fair=2, shops="Web", moved="1999-12-31", town="Köln")

    def read(ending, shape):
        path = tmp_path / f"{shape}.{ending}"
        run("export", "s", "--db", site.path, "--shape", shape, "-o", path)
        frame, meta = getattr(pyreadstat, f"read_{ending}")(path, user_missing=True)
        return frame.astype(object).where(frame.notna(), None), meta

    return read


@pytest.mark.parametrize(
    ("ending", "unsure", "private", "day"), [("sav", -99, -98, None), ("dta", "a", "b", "a")]
)
def test_each_row_pass_and_tick_box_gets_its_own_opt_out(opted_out, ending, unsure, private, day):
    expected = {
        "agree__fun": [4, None],
        "agree__fair": [private, 2],
        "shops__Market": [unsure, 0],
        "shops__Web": [unsure, 1],
        "shops": ["", '["Web"]'],
        "moved": [day, dt.date(1999, 12, 31)],
        "town": ["", "Köln"],
        "town__opt_out": [1, None],
        "agree__opt_out__fair": [2, None],
    }
    (wide, _), (long, meta) = opted_out(ending, "wide"), opted_out(ending, "long")
    assert {name: long[name].tolist() for name in expected} == expected
    assert {name: [wide[f"{name}__{n}"][0] for n in (1, 2)] for name in expected} == expected
    labels = {unsure: "Don't know", private: "Prefer not to say"}
    assert meta.variable_value_labels["agree__fun"] == labels
    assert meta.variable_value_labels["shops__Web"] == {0: "Not chosen", 1: "Chosen", **labels}
