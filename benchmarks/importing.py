"""Measures how long `proband import` takes for a survey of 500 questions."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

QUESTIONS = 500
RUNS = 5
_IN_A_BLOCK = 10
_TYPES = [("MC", "SAVR"), ("MC", "MAVR"), ("Matrix", "Likert"), ("Slider", "HSLIDER"), ("TE", "ML")]


def _labelled(words: str, count: int) -> dict[str, Any]:
    return {str(n): {"Display": f"<span>{words} {n}</span>"} for n in range(1, count + 1)}


def _chose(number: int) -> dict[str, Any]:
    row = {"LeftOperand": f"q://QID{number}/SelectableChoice/1", "Operator": "NotSelected"}
    return {"0": {"0": {"LogicType": "Question", **row}, "Type": "If"}}


def _question(number: int) -> dict[str, Any]:
    kind, selector = _TYPES[number % len(_TYPES)]
    first = number - number % _IN_A_BLOCK
    piped = f" You chose ${{q://QID{first}/ChoiceGroup/SelectedChoices}}." * (number % 10 == 7)
    text = (
        f'<div><span style="font-size:16px;font-family:Arial">How do you feel about <b>topic '
        f"{number}</b>&nbsp;in your region?{piped}</span></div><div><em>Please think of the last "
        "twelve months, and choose the answer that comes closest to your own view.</em></div>"
    )
    found = {"QuestionID": f"QID{number}", "DataExportTag": f"Q{number}", "QuestionText": text}
    return found | {
        "QuestionType": kind,
        "Selector": selector,
        "Choices": _labelled(f"Choice of {number}:", 4),
        "Answers": _labelled("Answer", 5),
        "Randomization": {"Type": "All"},
        "Validation": {"Settings": {"ForceResponse": "ON"}},
        "DisplayLogic": _chose(first) if number % 10 in (3, 8) else None,
    }


def long_survey() -> bytes:
    """Return a .qsf with HTML, piped text, display logic, branches and randomizers."""
    blocks, flow = [], list[dict[str, Any]]()
    for first in range(0, QUESTIONS, _IN_A_BLOCK):
        numbers = range(first, first + _IN_A_BLOCK)
        elements = [{"Type": "Question", "QuestionID": f"QID{n}"} for n in numbers]
        elements.insert(6, {"Type": "Page Break"})
        blocks.append(
            {"ID": f"BL_{first}", "Description": f"Part {first}", "BlockElements": elements}
        )
    for start in range(0, len(blocks), 5):
        one, *others = (
            {"Type": "Standard", "ID": block["ID"]} for block in blocks[start : start + 5]
        )
        arms = {
            "Type": "BlockRandomizer",
            "SubSet": 1,
            "EvenPresentation": True,
            "Flow": others[:2],
        }
        flow += [
            one,
            arms,
            {"Type": "Branch", "BranchLogic": _chose(start * 10), "Flow": others[2:]},
        ]
    parts = [
        ("BL", blocks),
        ("FL", {"Flow": flow}),
        *(("SQ", _question(n)) for n in range(QUESTIONS)),
    ]
    survey = {"SurveyElements": [{"Element": kind, "Payload": payload} for kind, payload in parts]}
    return json.dumps(survey).encode()


def run(db: Path) -> Iterator[tuple[str, str]]:
    (file := db.with_name("long.qsf")).write_bytes(long_survey())
    times = []
    for number in range(RUNS):
        command = [sys.executable, "-m", "proband", "import", str(file), f"{file}.{number}"]
        start = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        times.append(time.perf_counter() - start)
    yield "what it says", printed.partition(". ")[2].partition("\n")[0]
    yield "the whole command, median", f"{statistics.median(times):.2f} s"
    yield f"slowest of {RUNS}", f"{max(times):.2f} s"
