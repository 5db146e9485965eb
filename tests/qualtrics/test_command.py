"""The command `proband import`, and the files that it refuses."""

import io
import json
import random
import zipfile

import pytest
from click.testing import CliRunner

from proband.cli import main
from proband.core.errors import StudyError
from proband.qualtrics import importer
from proband.qualtrics.values import nested
from proband.study.built import document
from proband.study.built.to_python import as_python
from qsf import block, branch, chose, element, single, survey, typed
from support import ROOT

SMALL = survey(single(1, ["Größe", "B"]), typed(2, QuestionJS="run()"))
EXAMPLE = ROOT / "docs" / "guide" / "commuting.qsf"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(content, *arguments):
        (tmp_path / "My survey.qsf").write_bytes(content)
        return CliRunner().invoke(main, ["import", "My survey.qsf", *arguments])

    return invoke


def test_it_writes_a_study_and_its_account(run, tmp_path):
    assert "2 questions: 1 kept, 1 changed, 0 dropped" in run(SMALL).output
    assert {path.name for path in (tmp_path / "My_survey").iterdir()} == {"study.json", "IMPORT.md"}
    first, second = json.loads(run(SMALL, "other", "--json").stdout)["items"]
    assert first == {"id": "QID1", "status": "kept", "field": "Q1", "note": ""}
    assert second["status"] == "changed" and "JavaScript" in second["note"]


def test_an_existing_folder_is_left_alone(run, tmp_path):
    (tmp_path / "taken").mkdir()
    result = run(SMALL, "taken")
    assert result.exit_code == 1 and "exists already" in result.output
    assert not any((tmp_path / "taken").iterdir())


def test_questions_outside_the_flow_are_not_asked(run):
    parsed = json.loads(survey(block(typed(1)), block(typed(2))))
    del parsed["SurveyElements"][0]["Payload"]["Flow"][1]
    result = run(json.dumps(parsed).encode(), "--json")
    assert [item["id"] for item in json.loads(result.stdout)["items"]] == ["QID1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_that_an_editor_has_saved_gives_the_same_study(encoding):
    saved = json.dumps(json.loads(SMALL), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert importer.convert(saved.encode(encoding), "a").files == importer.convert(SMALL, "a").files


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("responses.csv", "StartDate,EndDate")
    return content.getvalue()


def nested_branches(depth):
    flow = block(typed(2))
    for _ in range(depth):
        flow = branch(chose(1, 1), flow)
    return survey(block(single(1)), flow)


BAD = {
    "is empty": b" \n",
    "not a Qualtrics survey": b"%PDF-1.7 \xff\xfe",
    "not a Qualtrics survey file": b'{"a": 1}',
    "cut short": SMALL[:-200],
    "damaged at line 1": SMALL.replace(b'"Selector":', b"Selector", 1),
    "export of responses, and not the survey": b'Q1\n"{""ImportId"":""QID1""}"',
    "export of responses, and not the survey itself": "StartDate\tEndDate".encode("utf-16"),
    "an export of responses": b'{"responses": [{"responseId": "R_1"}]}',
    "zip archive": zipped(),
    "Proband study already": b'{"format": 1, "steps": []}',
    "no questions": survey(element("Group")),
    "20 MB": SMALL + b" " * 20_000_000,
    "nested too deeply": b'{"Survey":' + b"[" * 100_000,
    "more than 30 deep": nested_branches(31),
    "5,000 questions": survey(*[block(*(typed(n) for n in range(100)))] * 51),
    "1 MB": survey(*(typed(n, text=f"{n} " + "word " * 3000) for n in range(70))),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gets_its_cause_and_no_folder(run, tmp_path, cause):
    result = run(BAD[cause])
    assert result.exit_code == 1 and cause in result.output and "My survey.qsf" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["My survey.qsf"]


def test_the_example_passes_its_bots_also_as_python(run, tmp_path):
    assert run(EXAMPLE.read_bytes(), "built").exit_code == 0
    study = document.read((tmp_path / "built/study.json").read_bytes(), "study.json")
    built = CliRunner().invoke(main, ["test", "built"])
    (tmp_path / "built/study.py").write_text(as_python(document.calls_of(study, "study.json")))
    in_python = CliRunner().invoke(main, ["test", "built"])
    assert "Passed" in built.output and "Passed" in in_python.output


def test_a_value_of_the_wrong_type_anywhere_gives_a_study_or_a_message():
    rng, studies = random.Random(1), 0
    for _ in range(250):
        parsed = json.loads(EXAMPLE.read_bytes())
        holders = [one for one in nested(parsed) if one]
        for holder in rng.sample(holders, 6):
            odd = [
                None,
                "",
                "x",
                -1,
                0,
                1e99,
                True,
                [],
                {},
                [[]],
                {"0": 1},
                ["QID1"],
                "${e://Field/",
            ]
            holder[rng.choice(list(holder))] = rng.choice(odd)
        try:
            studies += bool(importer.convert(json.dumps(parsed).encode(), "a.qsf").files)
        except StudyError as error:
            assert "does not fit" not in error.message
    assert studies > 200
