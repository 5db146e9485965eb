"""The server stores a script's rows once and answers its actions, whatever the browser sends."""

import json

import pytest

from proband import StudyError
from proband.core import limits
from proband.study.loading.loader import load
from proband.testing import Sandbox
from support import Site, assert_rebuilds, replayed, run, write_study

pytestmark = pytest.mark.both_databases

STUDY = """
def bid(player, price, extra):
    player.record("bids", price=price)
    return {"price": price, "extra": extra, "bids": 1 / price and len(player.records("bids"))}

def count(player):
    player["trials"] = len(player.records("t"))

study = Study(
    "T",
    Task("t", "t.html", timeout=60),
    Do(count),
    Page("a", Text("note", "Note", required=False), scripts="a.js"),
    Page("b", back=True),
    Page("c", Text("more", "More", required=False),
         Action("bid", bid, Number("price"), Captured("extra", required=False), hidden=True)),
    language="de",
)
"""


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, write_study(tmp_path / "s", STUDY, static__t_html="", static__a_js=""))


def save(tab, *rows, name="t", first=1, key="aaaaaaaa", visit=None):
    lines = (f"{name}\t{row if isinstance(row, str) else json.dumps(row)}" for row in rows)
    query = {"visit": visit or tab.visit, "key": key, "first": first}
    reply = tab.site.client.post(f"{tab.path}/rows", query_string=query, data="\n".join(lines))
    return reply.json["problems"]


def act(tab, values, name="bid", key="aaaaaaaa", visit=None):
    query = {"visit": visit or tab.visit, "key": key, "name": name}
    return tab.site.client.post(f"{tab.path}/act", query_string=query, json=values).json


def column(site, name, table="t"):
    return [row[name] for row in site.table(f"records:{table}")]


def on_page(site, name):
    tab = site.join()
    while tab.page != name:
        tab.post()
    return tab


def test_batches_that_overlap_or_come_from_two_tabs_store_each_row_once(site):
    ann = site.join()
    save(ann, {"n": 1}, {"n": 2})
    save(ann, {"n": 10}, key="bbbbbbbb")
    site.restart()
    save(ann, {"n": 1}, {"n": 2}, {"n": 3})
    save(ann, {"n": 2}, first=2)
    save(ann, {"n": 10}, {"n": 11, "record__attempt": 9}, key="bbbbbbbb")
    assert column(site, "n") == [1, 2, 10, 3, 11]
    assert column(site, "record__attempt") == [1, 1, 2, 1, 2]
    ann.post(t="true")
    assert site.table()[0]["trials"] == 5
    assert replayed(site.db, "s", site.plan)[0] == []
    assert_rebuilds(site.db, "s")


def test_rows_count_after_the_time_has_run_out_and_during_a_pause(site):
    ann = site.join()
    visit = ann.visit
    site.wait(120)
    site.change(paused=True)
    assert save(ann, {"n": 1}, visit=visit) == []
    assert column(site, "step") == ["t"]
    assert site.table()[0]["t"] is None
    assert replayed(site.db, "s", site.plan)[0] == []


def test_back_does_not_forget_which_rows_have_come(site):
    ann = on_page(site, "a")
    visit = ann.visit
    save(ann, {"n": 1}, name="keys")
    ann.post()
    ann.post(_do="back")
    save(ann, {"n": 1}, name="keys", visit=visit)
    save(ann, {"n": 2}, name="keys", key="bbbbbbbb")
    assert column(site, "record__attempt", "keys") == [1, 2]


@pytest.mark.parametrize(
    "row", ["{", '{"a": NaN}', '{"a": "\\ud800"}', "[" * 9999, "3", {str(n): 1 for n in range(501)}]
)
def test_a_bad_row_is_marked_and_the_next_is_stored(site, row):
    (problem,) = save(site.join(), row, {"$": "decimal", "n": 2})
    assert problem.startswith("Row 1 was not saved")
    assert column(site, "n") == [None, 2]
    assert column(site, "record__refused")[0] in problem


def test_too_much_data_leaves_one_mark(site, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_BYTES", 130)
    assert len(save(site.join(), *[{"n": 1}] * 5)) == 3
    assert column(site, "record__refused") == [None, None, "too much data"]


def test_a_script_cannot_add_to_other_records_or_write_for_others(site):
    ann, bob, cyd = on_page(site, "a"), site.join(), on_page(site, "b")
    for tab, name, visit in [
        *((ann, name, None) for name in ("bids", "t", "no name", "")),
        (ann, "t", bob.visit),
        (bob, "keys", None),
        (cyd, "keys", None),
    ]:
        assert save(tab, {"price": 99}, name=name, visit=visit, key=f"aaaaaaaa{len(name)}")
    assert [row for row in site.table("log") if row["kind"] == "recorded"] == []


def test_erasure_removes_rows_and_replies_and_takes_no_more(site):
    ann = site.join()
    visit = ann.visit
    save(ann, {"typed": "my secret"})
    while ann.page != "c":
        ann.post()
    act(ann, {"price": 1, "extra": "my secret"})
    ann.post()
    run("erase", "s", 1, "--yes", "--db", site.path)
    query = {"visit": visit, "key": "aaaaaaaa", "first": 2}
    site.client.post(f"{ann.path}/rows", query_string=query, data='t\t{"typed": "my secret"}')
    assert site.table("records:t") == []
    assert "secret" not in str(site.table("log", personal=True))
    run("verify", "s", "--db", site.path)


def test_a_repeated_action_gets_its_first_reply_even_after_the_page(site):
    ann = on_page(site, "c")
    visit = ann.visit
    ann.post(_do="draft", more="typed")
    first = act(ann, {"price": 1.125, "extra": "text"})
    assert first["result"] == {"price": 1.125, "extra": "text", "bids": 1}
    assert act(ann, {"price": 2}, key="bbbbbbbb")["result"]["bids"] == 2
    assert 'value="typed"' in ann.reload()
    ann.post()
    assert act(ann, {"price": 1.125}, visit=visit) == first
    assert "no longer" in act(ann, {"price": 3}, key="cccccccc", visit=visit)["error"]
    assert replayed(site.db, "s", site.plan)[0] == []
    assert_rebuilds(site.db, "s")


@pytest.mark.parametrize(
    "values", [[], {}, {"price": [1]}, {"price": {"a": 1}}, {"prize": 1}, {"price": True}]
)
def test_values_that_do_not_fit_are_refused_without_stopping_anyone(site, values):
    ann = on_page(site, "c")
    assert act(ann, values)["error"]
    assert 'Did you mean "bid"' in act(ann, {}, name="bids")["error"]
    assert 'data-page="c"' in ann.reload() and not site.errors


def test_an_action_waits_out_a_pause_and_reports_a_failure(site):
    ann = on_page(site, "c")
    site.change(paused=True)
    assert act(ann, {"price": 1})["paused"]
    site.change(paused=False)
    assert act(ann, {"price": 0})["error"] == "The study's code has failed."


def test_check_names_missing_files_and_outside_addresses(tmp_path):
    study = 'study = Study("T", Task("t", "t.html"), allow=["https://ok.example"])'
    with pytest.raises(StudyError, match=r'task "t" has no file "t.html"'):
        load(write_study(tmp_path / "s", study))
    html = """<script src="https://unpkg.com/jspsych"></script><img src="//ok.example/a.png">
    <link rel="stylesheet" href="a%20b.css?1"><script src="/js/own.js"></script>
    <a href="https://link.example">Us</a><script>show("http://pictures.example/1.png")</script>"""
    files = {"static__t_html": html, "static__a b_css": "@import url(https://fonts.example/a);"}
    output = run("check", write_study(tmp_path / "s", study, **files)).output
    for named in ("https://unpkg.com", "fonts.example", "https://pictures.example", "/js/own.js"):
        assert named in output
    assert "ok.example" not in output and "link.example" not in output and "%20" not in output


def test_agents_give_the_example(tmp_path):
    study = """
    study = Study("T", Match(2, roles=["a", "b"], agents={"b": "it"}),
                  Task("t", "t.html", example={"a": 1}), Wait(),
                  Page("end", "{{ player.others[0].t.a }} point"),
                  agents={"it": Scripted(lambda player, page: {})})
    """
    ann = Sandbox(write_study(tmp_path / "s", study, static__t_html="")).join()
    ann.submit(t={"a": 2})
    assert "1 point" in ann.text


@pytest.mark.parametrize(
    ("step", "warns"),
    [
        ('Do(lambda p: p.pay(p["t"]["a"]))', True),
        ('Page("b", "{{ player.t.a }}")', True),
        ('Do(lambda p: p.pay(p["t"]["a"] if p["t"] else 0))', False),
        ('Page("b", "{% if player.t %}{{ player.t.a }}{% endif %}")', False),
    ],
)
def test_check_warns_of_code_that_counts_on_the_result(tmp_path, step, warns):
    study = f'study = Study("T", Task("t", "t.html", example={{"a": 1}}), {step})'
    output = run("check", write_study(tmp_path / "s", study, static__t_html="")).output
    assert ("could not finish" in output) == warns


def test_a_tasks_policy_names_the_host_that_the_browser_used(site):
    file = site.join().find(r'data-file="\.\.([^"]*)"')
    for host, is_named in (("uni.example:8443", True), ("a; script-src *", False)):
        reply = site.client.get(file, headers={"X-Forwarded-Host": host})
        policy = reply.headers["Content-Security-Policy"]
        assert (f"https://{host}" in policy) == is_named and "sandbox" in policy


def test_verify_notices_a_payment_that_the_rows_do_not_give(tmp_path):
    def study(column):
        pay = f'Do(lambda p: p.pay(sum(row["{column}"] for row in p.records("t"))))'
        source = f'study = Study("T", Task("t", "t.html"), {pay})'
        return load(write_study(tmp_path / column / "s", source, static__t_html=""))

    site = Site(tmp_path, study("a"))
    ann = site.join()
    save(ann, {"a": 2, "b": 1}, {"a": 3, "b": 1})
    ann.post(t="true")
    assert replayed(site.db, "s", site.plan)[0] == []
    assert "payoff" in replayed(site.db, "s", study("b"))[0][0]
