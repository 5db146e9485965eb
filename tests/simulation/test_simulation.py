import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from benchmarks import meter
from benchmarks.client import Client
from benchmarks.endpoint import Raw, by_schema

import proband as p
from proband import LLM, Assign, Match, Page, Repeat, Study, Wait, simulate
from proband.core.errors import ProbandError
from proband.study.loading.loader import load
from proband.testing.server import served
from support import ROOT, exported, prompt_of, run, write_study

GAME = Study(
    "Game",
    Page("first", p.Choice("mood", options=["up", "down"])),
    Assign("arm", ["a", "b"]),
    Match(2),
    Repeat(
        2,
        Page(
            "pick",
            "{{ settings.prize }} {{ player.arm }} {{ player.other.mood }}",
            p.Choice("move", options=["x", "y", "z"], shuffle=True),
            timeout=0.001,
            on_timeout={"move": None},
        ),
        Wait(),
    ),
    settings={"prize": 1},
    agents={"calm": LLM(persona="Calm."), "wild": LLM(persona="Wild.")},
)
BRIEF = {"rounds": 2, "periods": 1, "seconds": 4, "chance": 0.5}
SURVEY = 'study = Study("S", Repeat(3, Page("a", Integer("n"))), agents={"m": LLM()})'


@pytest.fixture
def db(tmp_path):
    return tmp_path / "x.db"


def test_agents_are_crossed_with_models_temperatures_and_settings(endpoint, db):
    crossed = {"models": ["m1", "m2"], "temperatures": [0, 1], "vary": {"prize": [10, 20]}}
    rows = simulate(GAME, ["calm", "wild"], 2, db=db, quiet=True, **crossed).table()
    factors = "agent", "participant__model", "participant__temperature", "settings__prize"
    cells = Counter(tuple(row[name] for name in factors) for row in rows)
    assert (len(cells), set(cells.values())) == (16, {2})
    # A group and a block of arms lie within one cell, and no model was too slow for its page.
    assert len({(row["participant__cell"], row["group"]) for row in rows}) == 16
    assert len({(row["participant__cell"], row["arm"]) for row in rows}) == 32
    assert all(row["move__2"] for row in rows)
    assert Counter("> 20 " in prompt_of(request) for request in endpoint.requests) == {
        True: 32,
        False: 64,
    }


def test_a_rerun_with_the_same_seed_is_free_however_the_replies_raced(endpoint, db):
    def erratic(request):
        time.sleep(random.random() / 50)
        return by_schema(request | {"seed": random.randrange(99)})

    def moves(seed, concurrency):
        rows = simulate(
            GAME, "calm", 12, seed=seed, concurrency=concurrency, db=db, quiet=True
        ).table()
        return [
            (row["group"], row["arm"], row["mood"], row["move__1"], row["move__2"]) for row in rows
        ]

    endpoint.answer = erratic
    first = moves(1, 5)
    # All twelve got the same first prompt, and each was asked.
    assert (len(endpoint.requests), 1 < endpoint.most_at_once <= 5) == (36, True)
    assert (moves(1, 2), len(endpoint.requests)) == (first, 36)
    assert (moves(2, 5) != first, len(endpoint.requests)) == (True, 72)


def test_a_budget_or_a_fault_stops_the_run_and_the_same_command_resumes_it(endpoint, tmp_path, db):
    command = "simulate", write_study(tmp_path / "s", SURVEY), "--agent", "m", "-n", 4, "--db", db
    assert "About 12 calls" in run(*command, "--estimate", "--price", 1, 2).output
    assert "needs the model's price" in run(*command, "--budget-money", 1, code=1).output
    assert endpoint.requests == []
    output = run(*command, "--budget-tokens", 450, "--concurrency", 1, code=1).output
    assert "budget of 450 tokens is used up" in output and len(endpoint.requests) == 5
    endpoint.replies = [Raw(401, "no")]
    assert run(*command, "--concurrency", 1, code=1).output.count("refuses the key") == 1
    assert "12 of 12 replies were valid" in run(*command).output
    assert len(endpoint.requests) == 13
    assert "simulation  4 finished" in run("session", "list", "--db", db).output
    assert (
        "started with other options"
        in run(*command, "-n", 5, "--session", "s-simulation", code=1).output
    )


@pytest.mark.parametrize("twice", [False, True])
def test_it_resumes_after_ctrl_c(endpoint, tmp_path, db, twice):
    reached, go_on = threading.Event(), threading.Event()

    def answer(request):
        if len(endpoint.requests) == 5:
            reached.set()
            go_on.wait(60)
        return by_schema(request)

    endpoint.answer = answer
    command = [
        "simulate",
        write_study(tmp_path / "s", SURVEY),
        "--agent",
        "m",
        "-n",
        "4",
        "--db",
        db,
    ]
    line = [sys.executable, "-m", "proband", *command, "--concurrency", "1"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(60)
        process.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in text for text in process.stderr)
        if twice:
            process.send_signal(signal.SIGINT)
        else:
            go_on.set()
        assert "The same command goes on" in process.stderr.read()
    go_on.set()
    assert "Resuming" in run(*command).output
    assert len(endpoint.requests) == 12 + twice
    assert len(exported(db, "s-simulation", "answers")) == 12


@pytest.mark.parametrize(
    ("name", "agent"),
    [
        *(("framed_dilemma", "model"), ("meme_game", "model"), ("llm_chat", "guest")),
        *(("persona_dilemma", "selfish"), ("persona_dictator", "control")),
    ],
)
def test_each_model_study_prints_its_report(endpoint, db, name, agent):
    output = run("simulate", name, "--agent", agent, "-n", 2, "--seed", 1, "--db", db).output
    assert "2 finished." in output and "(100.0%)" in output and "###" in output


@pytest.mark.parametrize(
    "name", ["public_goods", "trust", "repeated_dilemma", "double_auction", "stroop", "real_effort"]
)
def test_a_study_for_people_runs_with_models_in_every_seat(endpoint, db, name):
    plan = load(name)
    plan.study.agents["model"] = LLM()
    vars(plan).pop("models", None)
    brief = {key: value for key, value in BRIEF.items() if key in plan.study.settings}
    rows = simulate(
        plan, "model", plan.group_size, settings=brief, seed=1, db=db, quiet=True
    ).table()
    assert {row["status"] for row in rows} == {"finished"} and endpoint.requests


def test_a_mistake_is_found_before_any_call_and_a_hang_is_named(endpoint, db):
    agents = {"m": LLM()}
    broken = Study("T", Page("a", p.Integer("n")), p.Do(lambda player: 1 / 0), agents=agents)
    stuck = Study("T", Page("a", until=lambda player: False, button=None), agents=agents)
    for study, agent, cause in (
        (broken, "m", "ZeroDivision"),
        (stuck, "m", "hangs"),
        (stuck, "x", "no agent"),
    ):
        with pytest.raises(ProbandError, match=cause):
            simulate(study, agent, db=db)
    assert endpoint.requests == []


def test_a_call_blocks_no_page_turn_and_survives_a_kill(endpoint, tmp_path, db):
    asked, killed = threading.Event(), threading.Event()

    def answer(request):
        asked.set()
        killed.wait(60)
        return by_schema(request)

    endpoint.answer = answer
    source = """
    study = Study("S", Match(2, agents={2: "m"}), Page("a", Integer("n")), Wait(),
        Page("b", "They said {{ player.other.n }}."), agents={"m": LLM()})
    """
    arguments = [write_study(tmp_path / "s", source), "--db", db]
    with served(arguments) as server:
        ann = Client(server.url)
        ann.join("s")
        assert asked.wait(60)
        assert ann.submit({"n": 5}) == 200 and ann.waits
        for process in meter.processes(server):
            process.kill()
    killed.set()
    with served(arguments) as server:
        again = Client(server.url)
        again.path = ann.path
        again.reload()
        while again.waits:
            again.poll()
    assert "They said 1." in again.html


def test_tests_and_the_demo_call_no_model_and_say_so(endpoint, monkeypatch, db):
    assert "Passed" in run("test", "framed_dilemma", "-n", 2).output
    monkeypatch.delenv("PROBAND_MODEL")
    with served(["--db", db], "demo") as server:
        ann = Client(server.url)
        ann.join("framed_dilemma-demo")
        assert (
            "A script stands in for it" in ann.html and "Scripts stand in" in server.log.read_text()
        )
    rows = exported(db, "framed_dilemma-demo")
    assert (rows[1]["kind"], rows[1]["participant__model"], endpoint.requests) == (
        "script",
        "stand-in",
        [],
    )


@pytest.mark.parametrize(("n", "asks"), [(20, 1), (1, 20)])
def test_a_call_that_asks_a_model_keeps_to_the_budget(endpoint, db, n, asks):
    judge, endpoint.answer = LLM(), lambda request: "Fine."
    grade = p.Call("grades", lambda player: [judge.ask("Well?") for _ in range(asks)])
    study = Study("T", grade, Page("a", "Done."), agents={"m": LLM()})
    with pytest.raises(ProbandError, match="budget of 300 tokens"):
        simulate(study, "m", n, budget_tokens=300, concurrency=1, db=db, quiet=True)
    assert len(endpoint.requests) == 3
    simulate(study, "m", n, db=db, quiet=True)
    assert len(endpoint.requests) == 20


def test_jobs_that_outlast_their_players_are_not_taken_for_endless_moves(endpoint, db):
    endpoint.answer = lambda request: "no"
    seated = ROOT / "tests/formats/studies/llm_chat"
    rows = simulate(seated, "guest", 2, seed=1, db=db, quiet=True).table()
    assert "invalid" in {row["status"] for row in rows}


def test_another_default_model_resumes_nothing(endpoint, tmp_path, db, monkeypatch):
    study = write_study(tmp_path / "s", SURVEY)
    with pytest.raises(ProbandError, match="budget"):
        simulate(study, "m", 1, budget_tokens=100, db=db, quiet=True)
    monkeypatch.setenv("PROBAND_MODEL", "other")
    with pytest.raises(ProbandError, match="PROBAND_MODEL"):
        simulate(study, "m", 1, session="s-simulation", db=db, quiet=True)
    tries = simulate(study, "m", 1, db=db, quiet=True).table("transcripts")
    assert [row["model"] for row in tries] == ["other"] * 3


JUDGE = LLM()
CAPITAL = p.Text("city", validate=lambda city, player: None if city == "Paris" else "No.")


@pytest.mark.parametrize(
    "steps",
    [
        [p.Call("grade", lambda player: int(JUDGE.ask("Grade?"))), Page("a", "Done.")],
        [Page("a", CAPITAL)],
        [p.Loop(Page("a", p.Text("city")), until=lambda player: player["city"] == "Paris")],
    ],
)
def test_what_only_stand_ins_fail_at_does_not_stop_the_run(endpoint, db, capsys, steps):
    endpoint.answer = lambda request: {"q1": "Paris"} if "response_format" in request else "4"
    (row,) = simulate(Study("T", *steps, agents={"m": LLM()}), "m", 1, db=db).table()
    assert (row["status"], len(endpoint.requests)) == ("finished", 1)
    assert "The estimate is incomplete" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("study", "agent", "n"),
    [
        ("llm_chat", "guest", 1),
        ("interview", "respondent", 1),
        ("discussion", "citizen", 6),
        (ROOT / "tests/formats/studies/llm_chat", "guest", 1),
    ],
)
def test_a_model_takes_the_persons_side_of_a_chat_and_the_estimate_foresees_the_calls(
    endpoint, db, study, agent, n
):
    said = run("simulate", study, "--agent", agent, "-n", n, "--seed", 1, "--estimate").output
    foreseen = int(re.search(r"About (\d+) calls", said)[1])
    rows = simulate(study, agent, n, seed=1, db=db, quiet=True).table()
    assert {row["status"] for row in rows} == {"finished"}
    assert foreseen == pytest.approx(len(endpoint.requests), rel=0.25)
