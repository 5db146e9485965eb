"""A Conjoint as participants meet it, also when they go back or the study is edited."""

import pytest

import proband as p
from proband import Choice, Conjoint, Page
from proband.runtime.engine import Engine
from proband.runtime.sessions.deploy import UnsafeEdit, deploy_all
from proband.study.loading.loader import load
from proband.testing import Sandbox
from support import assert_rebuilds, box_of, one, prompt_of, run, write_study

LEVELS = {"Country of origin": ["Peru", "<b>Chad</b> & *Mali*"], "age": range(20, 70), "pay": [1.5]}
TASK = Page("task", "{{ player.pair }}", Choice("pick", options=[1, 2]), back=True)


def as_text(profiles):
    rows = (" | ".join([name, *(str(one[name]) for one in profiles)]) for name in profiles[0])
    return "\n".join(["Feature | Option 1 | Option 2", *rows])


def test_each_task_shows_its_profiles_as_a_table_in_one_order():
    box = box_of(Conjoint("pair", LEVELS, TASK, tasks=4, choice="pick"))
    ann = box.join()
    for _ in range(4):
        assert as_text(ann.player["pair"]) in ann.text
        ann.submit(pick=1)
    tasks = ann.player.history("pair")
    assert ann.status == "finished" and len(set(map(str, tasks))) == 4
    assert all(list(one) == ann.player["pair__order"] for task in tasks for one in task)
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


def test_the_order_stays_when_an_outer_loop_repeats_the_step():
    attributes = dict.fromkeys("abcdefgh", range(9))
    ann = one(p.Repeat(3, Conjoint("pair", attributes, TASK, tasks=lambda p: p["round"] - 1)))
    for _ in range(3):
        ann.submit(pick=1)
    tasks = ann.player.history("pair")
    assert len(set(map(str, tasks))) == 3 and len({tuple(task[0]) for task in tasks}) == 1


def test_a_table_and_a_vignette_are_translated_and_the_data_are_not(tmp_path):
    source = """
        study = Study("T", Conjoint("pair", {"Size": ["Large"], "Cost": [1.5]}, Page(
            "task", "{{ player.pair }}", "({{ player.pair[0].Size | translate }})"), profiles=1),
            language=["en", "de"])
    """
    folder = write_study(tmp_path / "s", source, locales__de_po="")
    run("check", folder, "--write-locales")
    catalog = (folder / "locales/de.po").read_text()
    for english, german in (("Size", "Größe"), ("Large", "Groß")):
        catalog = catalog.replace(f'"{english}"\nmsgstr ""', f'"{english}"\nmsgstr "{german}"')
    (folder / "locales/de.po").write_text(catalog, "utf-8")
    box = Sandbox(folder)
    assert {"Größe | Groß", "Cost | 1,5", "(Groß)"} <= set(box.join(lang="de").text.split("\n"))
    assert box.table("conjoint:pair")[0]["Size"] == "Large"


@pytest.mark.slow
def test_a_language_model_reads_the_table_and_its_choice_counts(site_of, endpoint):
    endpoint.answer = lambda request: '{"q1": "2"}'
    steps = p.Match(2, agents={2: "it"}), Conjoint("pair", LEVELS, TASK, choice="pick")
    site = site_of(*steps, agents={"it": p.LLM()})
    site.join()
    site.wait(2)
    rows = [row for row in site.table("conjoint:pair") if row["kind"] == "llm"]
    assert [row["chosen"] for row in rows] == [0, 1]
    assert f"age | {rows[0]['age']} | {rows[1]['age']}" in prompt_of(endpoint.requests[0])


def source(attributes="{'a': range(50), 'b': ['x', 'y']}", **keywords):
    given = {"tasks": 3, "choice": "'pick'"} | keywords
    return f"""
        study = Study("T", Page("intro"), Conjoint("pair", {attributes},
            Page("task", "{{{{ player.pair }}}}", Choice("pick", options=[1, 2, 3]),
                 Choice("least", options=[1, 2], required=False), back=True),
            {", ".join(f"{key}={value}" for key, value in given.items())}))
    """


def table(tab):
    return tab.find(r"(<table.*</table>)")


def test_back_reload_and_an_edit_never_change_a_profile(site_of, tmp_path):
    site = site_of(write_study(tmp_path / "s", source()))
    ann, seen = site.join(), []
    for _ in range(3):
        ann.post(pick=1)
        seen.append(table(ann))
    assert len(set(seen)) == 3
    for _ in range(3):
        ann.post(_do="back")
    assert ann.page == "intro"
    site.restart(write_study(tmp_path / "s", source("{'b': ['x', 'y'], 'a': range(900)}", tasks=4)))
    for before in seen:
        ann.post(pick=2)
        ann.reload()
        assert table(ann) == before
    ann.post(pick=2)
    assert table(ann) not in [None, *seen]
    run("verify", "s", "--db", site.path, "--run-stored-source")


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (source("{'a': range(50), 'b': ['x', 'z']}"), 'has lost the level "y" of "b"'),
        (source("{'a': range(50), 'B': ['x', 'y']}"), 'has lost the attribute "b"'),
        (source("{'a': range(50), 'b': ['x', 'y'], 'c': [1]}"), 'has the new attribute "c"'),
        (source(profiles=3), "had 2 profiles in a task, and now has 3"),
        (source(choice="'least'"), 'no longer has "pick" as its choice'),
    ],
    ids=["level", "attribute", "added", "profiles", "choice"],
)
def test_an_edit_that_would_mix_unlike_tasks_is_refused(site_of, tmp_path, edited, words):
    site = site_of(write_study(tmp_path / "s", source()))
    ann = site.join()
    ann.post()
    ann.post(pick=2)
    before = site.table("conjoint:pair")
    with pytest.raises(UnsafeEdit, match=f'the Conjoint "pair" {words}'):
        site.restart(write_study(tmp_path / "s", edited))
    site.restart(force=True)
    after = site.table("conjoint:pair")
    assert [row["chosen"] for row in after] == [0, 1, None, None]
    assert [(row["a"], row["b"]) for row in after] == [(row["a"], row["b"]) for row in before]


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (source(weights={"b": [2, 1]}), ['has other weights for "b"']),
        (source("{'a': range(51), 'b': ['x', 'y']}"), ['has other levels for "a"']),
        (source(forbid=[{"a": 1}]), ["forbids other profiles"]),
        (source("{'b': ['y', 'x'], 'a': range(50)}", weights={"b": [2, 2]}, tasks=9), []),
    ],
    ids=["weights", "level", "forbid", "harmless"],
)
def test_an_edit_of_the_chances_gets_a_warning(site_of, tmp_path, edited, words):
    site = site_of(write_study(tmp_path / "s", source()))
    site.join().post()
    plan = load(write_study(tmp_path / "s", edited))
    warnings = deploy_all(Engine(site.db, [plan], lambda: site.now)).warnings
    assert all(some in warning for some, warning in zip(words, warnings, strict=True))
