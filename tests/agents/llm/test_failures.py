"""A request is on record before it is sent, and a model that fails strands nobody."""

import json
import re

import pytest
from benchmarks.endpoint import Hang, Raw, by_schema

import proband as p
from proband import LLM, Call, Chat, If, Loop, Match, Page, Scripted, Study, Wait, simulate
from proband.agents.llm import prompts
from proband.runtime import jobs
from support import assert_rebuilds, prompt_of

ASK = Page("ask", p.Integer("n"))
SEAT = Match(2, agents={2: "it"})
BUSY = Raw(503, "Busy")


def outcomes(site):
    return [row["outcome"] for row in site.table("transcripts")]


def pass_time(site, seconds):
    """Move the clock from inside the endpoint, while a request is under way."""
    site.now += seconds
    with site.db.write() as tx:
        tx.deployments.save_heartbeat(site.plan.name, site.now)


@pytest.fixture(params=["page", "call"])
def asking(request, site_of):
    """Make a site on which a model is asked once, within a time limit of a minute."""

    def make(**options):
        llm = LLM(**options)
        if request.param == "call":
            call = Call("n", lambda player: llm.ask("Well?"), timeout=60, on_timeout=0)
            site = site_of(call, Page("end"))
        else:
            page = Page("ask", p.Integer("n"), timeout=60, on_timeout={"n": 0})
            site = site_of(SEAT, page, agents={"it": llm})
        site.join()
        return site

    return make


@pytest.mark.both_databases
def test_each_request_is_in_the_transcript_before_it_arrives(asking, endpoint):
    def answer(request):
        seen.append(outcomes(site))
        assert site.table("transcripts")[-1]["prompt"] == request["messages"]
        return BUSY if len(seen) == 1 else {"q1": 1}

    site, seen, endpoint.answer = asking(), [], answer
    site.wait(0)
    assert seen == [["unanswered"], ["failed", "unanswered"]]
    assert outcomes(site) == ["failed", "accepted"]
    assert_rebuilds(site.db, "s", site.plan)


def test_a_request_stays_on_record_if_the_server_stops(asking, endpoint):
    site, endpoint.answer = asking(), lambda request: {"q1": 1}
    (job,) = jobs.claim(site.engine, 1)
    site.tasks.begin(job).work()
    site.restart()
    number, admin = site.table("transcripts")[0]["participant"], site.admin()
    assert "/transcript" in admin.get(f"sessions/s/participants/{number}")
    assert "No reply has come" in admin.get(f"sessions/s/participants/{number}/transcript")
    site.wait(jobs.LEASE_SECONDS + 1)
    assert outcomes(site) == ["unanswered", "accepted"]


def test_nothing_is_sent_again_once_the_time_is_up(asking, endpoint):
    def answer(request):
        pass_time(site, 61)
        return BUSY

    site, endpoint.answer = asking(), answer
    site.wait(0)
    assert outcomes(site) == ["failed"] and "503" in site.api("GET", "")["trouble"]


@pytest.mark.parametrize("sends_blanks", [False, True])
def test_an_endpoint_that_hangs_is_given_up_after_the_timeout(asking, endpoint, sends_blanks):
    site, endpoint.answer = asking(timeout=0.2), lambda request: Hang(sends_blanks)
    site.wait(0)
    assert outcomes(site) == ["failed"]
    assert "no reply within 0.2 seconds" in site.api("GET", "")["trouble"]


def test_a_simulation_outlasts_one_request_that_hangs(endpoint, tmp_path):
    endpoint.replies = [Hang()]
    study = Study("T", ASK, agents={"m": LLM(timeout=0.5)})
    assert simulate(study, "m", 1, db=tmp_path / "x.db", quiet=True).table()[0]["n"] == 1


@pytest.mark.parametrize("timeout", [0, -1, "long", True, float("inf")])
def test_a_timeout_must_be_a_number_of_seconds(timeout):
    with pytest.raises(p.StudyError, match="seconds"):
        LLM(timeout=timeout)


def test_an_erasure_reaches_a_request_that_got_no_reply(site_of, endpoint):
    grade = Call("grade", lambda player: LLM().ask(player["essay"]))
    site = site_of(Page("write", p.Text("essay")), grade, Page("end"))
    endpoint.answer = lambda request: "Fine"
    site.join().post(essay="Zanzibar")
    site.tasks.begin(*jobs.claim(site.engine, 1)).work()
    assert "Zanzibar" in str(site.table("transcripts"))
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    assert "Zanzibar" not in str(site.table("log", personal=True))
    assert outcomes(site) == ["unanswered"]


def test_a_prompt_written_before_an_erasure_is_not_sent_after_it(site_of, endpoint):
    site = site_of(SEAT, ASK, agents={"it": LLM()})
    site.join()
    task = site.tasks.begin(*jobs.claim(site.engine, 1))
    site.api("POST", "participants/1/erasure", {"confirm": "s"})
    task.work()
    assert endpoint.requests == []


def test_a_model_that_copies_the_example_of_a_chat_is_understood(site_of, endpoint):
    def answer(request):
        example = re.search(r'^- (\{"press": "Send".*"q1": )', prompt_of(request), re.M)[1]
        return '{"move": ' + example + '"Hello"}}'

    endpoint.answer = answer
    site = site_of(SEAT, Page("talk", Chat("chat")), agents={"it": LLM()})
    site.join()
    site.wait(2)
    assert outcomes(site) == ["acted"] and json.loads(site.table("transcripts")[0]["reply"])


TALK = Page("talk", Chat("chat"))
CHATS = {
    "one page": [TALK],
    "a page each": [If(lambda p: p.member == 1, TALK, otherwise=Page("host", Chat("chat")))],
    "failed before": [If(lambda p: p.member == 2, ASK), TALK],
}


@pytest.mark.parametrize("chat", CHATS)
@pytest.mark.parametrize(("reply", "status"), [("Eh?", "invalid"), (Raw(404, ""), "dropped")])
def test_nobody_is_left_writing_to_a_model_that_has_failed(site_of, endpoint, chat, reply, status):
    endpoint.answer = lambda request: reply
    site = site_of(SEAT, *CHATS[chat], Page("rate"), agents={"it": LLM()}, idle=30)
    ann = site.join()
    for _ in range(5):
        site.wait(10)
        ann.reload()
    assert [row["status"] for row in site.table()] == ["partner_left", status]
    assert_rebuilds(site.db, "s", site.plan)


def test_the_agent_that_dropout_names_takes_over_a_chat(site_of, endpoint):
    endpoint.answer = lambda request: "Eh?"
    agents = {"it": LLM(), "spare": Scripted(lambda player, page: None)}
    site = site_of(Match(2, agents={2: "it"}, dropout="spare"), TALK, agents=agents)
    site.join()
    site.wait(2)
    assert [row["status"] for row in site.table()] == ["active", "invalid", "active"]


def test_a_model_that_fails_after_the_chat_does_not_end_it(site_of, endpoint):
    endpoint.replies, endpoint.answer = [{"move": {"press": "Next"}}], lambda request: "Eh?"
    site = site_of(SEAT, TALK, ASK, Wait(), agents={"it": LLM()})
    site.join()
    site.wait(2)
    assert [row["status"] for row in site.table()] == ["active", "invalid"]


@pytest.mark.parametrize(("budget", "rounds"), [(None, 5), (10**6, 8)])
def test_a_loop_that_a_model_never_ends_is_capped(endpoint, tmp_path, monkeypatch, budget, rounds):
    monkeypatch.setattr(prompts, "MAX_LOOP_ROUNDS", 5, raising=False)
    endpoint.answer = by_schema
    study = Study("T", Loop(ASK, until=lambda p: p["round"] == 8), agents={"m": LLM()})
    run = simulate(study, "m", 1, budget_tokens=budget, db=tmp_path / "x.db", quiet=True)
    assert len(endpoint.requests) == rounds
    assert run.table()[0]["status"] == ("finished" if budget else "invalid")
