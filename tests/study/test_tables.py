from decimal import Decimal

import openpyxl
import pytest

from proband import StudyError, Table

CLEAN = "word,price,code,real\nKäse,1.5,007,TRUE\ncafé €,20,012,FALSE\n"
GERMAN = "word;price;code;real\r\nKäse;1,5;007;WAHR\r\ncafé €;20;012;FALSCH\r\n"
ROWS = [
    {"word": "Käse", "price": Decimal("1.5"), "code": "007", "real": True},
    {"word": "café €", "price": Decimal(20), "code": "012", "real": False},
]


def read(tmp_path, content, **options):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Table(path, **options))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        GERMAN.encode("cp1252"),
        "sep=;\r\n" + GERMAN,
        "Stimuli;;;\r\n;;;\r\n" + GERMAN + ";;;\r\n\r\n",
        CLEAN.replace("\n", ",,\n\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("ä", "a\u0308"),
    ],
)
def test_a_table_loads_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_a_workbook_gives_the_same_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], list(ROWS[0]), ["Käse", 1.5, "007", True], [], ["café €", 20, "012", False]]:
        book.active.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "t.xlsx")
    assert list(Table(tmp_path / "t.xlsx")) == ROWS

    book["empty"].append(["x"])
    book["empty"].append(["=1+1"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(StudyError, match="sheet="):
        Table(tmp_path / "t.xlsx")
    with pytest.raises(StudyError, match="A2 has no result"):
        Table(tmp_path / "t.xlsx", sheet="empty")


def test_one_column_may_hold_commas(tmp_path):
    assert read(tmp_path, "price\n1,5\n2,5\n") == [{"price": 1.5}, {"price": 2.5}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\nx;1.250\n", r"t.csv:2: .*1250 or 1.25.*\n.*decimal="),
        ('a,b\nx,1.5\ny,"2,5"\n', "t.csv:3: .*another decimal mark"),
        ("a,b\n1,2\n3,4,5\n", "t.csv:3: .*no name"),
        ('a,b\n"1,2\n3,4\n', "t.csv:2: .*never closed"),
        ("a,a\n1,2\n", 'Two columns are called "a"'),
        ("a,b\n", "no rows"),
        ("a,b\nx,1\ny,n/a\nz,3\n", 't.csv:3: "n/a" does not fit'),
        ("a,b\nx,#DIV/0!\n", "t.csv:2: .*does not fit"),
        ("a,b\nx,1\nTotal,1\n", "t.csv:3: .*a sum below"),
        ("a,b\nx,1\nSource: mine\n", "t.csv:3: .*a note"),
        (b"\xd0\xcf\x11\xe0rest", "xlsx"),
        (b"PK\x03\x04broken", "cannot be read"),
        ("a\nä\n".encode() + b"\xe4\n", "encoding"),
        pytest.param("a\n" + "1\n" * 100_001, "100,000 rows", id="long"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(StudyError, match=message):
        read(tmp_path, content)


def test_the_author_can_settle_the_doubt(tmp_path):
    assert read(tmp_path, "a;b\nx;1.250\n", decimal=",")[0]["b"] == 1250
    assert read(tmp_path, "a;b\nx;1.250\n", text=["b"])[0]["b"] == "1.250"
