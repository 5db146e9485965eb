"""Writes small Qualtrics survey files, and imports them."""

import json
from itertools import count

from proband.qualtrics import importer
from proband.testing import Sandbox

BREAK = "Page Break"
_numbers = count(1)


def labelled(words):
    """A list is numbered from 1, and a dict is by ID. A label is a text or a whole choice."""
    pairs = words.items() if isinstance(words, dict) else enumerate(words, 1)
    return {str(id): one if isinstance(one, dict) else {"Display": one} for id, one in pairs}


def question(n, kind, selector, text=None, choices=(), answers=(), check=None, **more):
    found = {
        "QuestionID": f"QID{n}",
        "DataExportTag": f"Q{n}",
        "QuestionType": kind,
        "Selector": selector,
        "QuestionText": f"Question {n}" if text is None else text,
        "Validation": {"Settings": {"ForceResponse": "OFF", "Type": "None", **(check or {})}},
        "Language": [],
    }
    for key, words in (("Choice", choices), ("Answer", answers)):
        if words:
            found |= {f"{key}s": labelled(words), f"{key}Order": list(labelled(words))}
    return found | more


def prose(n, text=None, **more):
    return question(n, "DB", "TB", text, **more)


def single(n, choices=("A", "B", "C"), selector="SAVR", **more):
    return question(n, "MC", selector, choices=choices, **more)


def several(n, choices=("A", "B", "C"), **more):
    return single(n, choices, "MAVR", **more)


def typed(n, **more):
    return question(n, "TE", "SL", **more)


def matrix(n, selector="Likert", layout="SingleAnswer", **more):
    more = {"choices": ["Tea", "Milk"], "answers": ["Bad", "Fair", "Good"], **more}
    return question(n, "Matrix", selector, SubSelector=layout, **more)


def timer(n, least=0, most=0, **more):
    return question(
        n, "Timing", "PageTimer", Configuration={"MinSeconds": least, "MaxSeconds": most}, **more
    )


def test(address, operator, value=None, joiner=None, **more):
    """One comparison. An address without a slash is a field of embedded data."""
    found = {"LogicType": "EmbeddedField", "LeftOperand": address, "Operator": operator, **more}
    found |= {"LogicType": "Question", "LeftOperand": f"q://{address}"} if "/" in address else {}
    found |= {} if value is None else {"RightOperand": value}
    return found | ({"Conjuction": joiner} if joiner else {})


test.__test__ = False


def chose(n, choice, joiner=None, operator="Selected"):
    return test(f"QID{n}/SelectableChoice/{choice}", operator, joiner=joiner)


def logic(*rows, **more):
    """Comparisons in one set, or else tuples of a set's type and its comparisons."""
    sets = rows if isinstance(rows[0], tuple) else [("If", *rows)]
    return {
        str(place): {"Type": kind, **{str(n): row for n, row in enumerate(inside)}}
        for place, (kind, *inside) in enumerate(sets)
    } | {"Type": "BooleanExpression", **more}


def skipping(asked, *rules):
    """Each rule is a comparison and a destination."""
    return asked | {
        "SkipLogic": [
            {
                "Locator": row["LeftOperand"],
                "Condition": row["Operator"],
                "Value": row.get("RightOperand"),
                "SkipToDestination": to,
            }
            for row, to in rules
        ]
    }


def element(kind, *inside, **more):
    return {"Type": kind, "FlowID": f"FL_{next(_numbers)}", "Flow": list(inside), **more}


def block(*content, name="Block", **options):
    own = {"Description": name, "content": content, "Options": options}
    return element("Standard", ID=f"BL_{next(_numbers)}", block=own)


def data(**values):
    """Embedded data. A field with the value None comes from the link."""
    fields = [
        {"Field": name, "Type": "Recipient"}
        if value is None
        else {"Field": name, "Type": "Custom", "Value": value}
        for name, value in values.items()
    ]
    return element("EmbeddedData", EmbeddedData=fields)


def branch(rules, *inside):
    return element("Branch", *inside, BranchLogic=rules if "0" in rules else logic(rules))


def randomizer(*inside, pick=1, even=True):
    return element("BlockRandomizer", *inside, SubSet=pick, EvenPresentation=even)


def survey(*flow, others=(), **options):
    """The bytes of a file. Questions that are not in a block are put into one."""
    flow = [block(*flow)] if "QuestionID" in flow[0] else flow
    blocks, questions = {}, {}

    def written(one):
        if own := one.get("block"):
            listed = blocks[one["ID"]] = {"ID": one["ID"], "Type": "Standard", **own}
            listed["BlockElements"] = list(map(in_block, listed.pop("content")))
        return {k: v for k, v in one.items() if k != "block"} | {
            "Flow": [*map(written, one["Flow"])]
        }

    def in_block(asked):
        if asked == BREAK:
            return {"Type": BREAK}
        questions[asked["QuestionID"]] = {k: v for k, v in asked.items() if k != "SkipLogic"}
        return {
            "Type": "Question",
            "QuestionID": asked["QuestionID"],
            "SkipLogic": asked.get("SkipLogic", []),
        }

    payloads = [
        ("FL", {"Flow": [*map(written, flow)]}),
        ("BL", [*blocks.values()]),
        ("SO", options),
    ]
    payloads += [*others, *(("SQ", one) for one in questions.values())]
    elements = [{"Element": kind, "Payload": payload} for kind, payload in payloads]
    entry = {"SurveyName": "A survey", "SurveyLanguage": "EN"}
    return json.dumps({"SurveyEntry": entry, "SurveyElements": elements}).encode()


class Imported:
    """An imported survey, with a sandbox in which people can take it."""

    def __init__(self, folder, content):
        result = importer.convert(content, "survey.qsf")
        result.write(folder)
        self.folder, self.box = folder, Sandbox(folder)
        self.items = {item["id"]: item for item in result.account.as_json()["items"]}
        self.study = json.loads(result.files["study.json"])
        self.report = result.files["IMPORT.md"].decode()

    def join(self, **link):
        return self.box.join(**link)

    def after(self, *pages, **link):
        """Someone who has sent these answers, page by page."""
        person = self.join(**link)
        for answers in pages:
            person.submit(**answers)
            assert not person.errors
        return person

    def rows(self):
        return self.box.table("wide")

    def status(self, n):
        return self.items[f"QID{n}"]["status"]

    def notes(self):
        return " ".join(item["note"] for item in self.items.values())


def asked(person):
    """The names of the questions on someone's page."""
    return list(person.view.fields) if person.status == "active" else []


def options(person, place=0):
    return [option.value for option in [*person.view.fields.values()][place].inputs[0].options]


def rows(person, place=0):
    return [row.key for row in [*person.view.fields.values()][place].inputs]
