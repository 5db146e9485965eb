"""A reply that an endpoint sends in pieces is read whole, or as far as it came."""

import itertools

import pytest
from benchmarks.endpoint import Hang, Raw, Streamed

from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import STREAMING, Endpoint, ModelRequest
from support import MODEL_KEY


@pytest.fixture
def ask(endpoint):
    def ask(*replies, wants_more=True):
        endpoint.replies, seen = list(replies), []
        hello = [{"role": "user", "content": "Hello"}]
        request = ModelRequest(Endpoint.default(), "stub", hello, STREAMING, None, "1", 0.5)

        def on_text(text):
            seen.append(text)
            return wants_more

        return ModelClient(1).call(request, lambda *_: True, on_text, 0)[-1], seen

    return ask


def test_the_pieces_arrive_as_they_come_with_the_tokens_at_the_end(ask):
    thought = {"choices": [{"delta": {"reasoning_content": "Hm"}}]}
    attempt, seen = ask(Streamed([{"choices": []}, thought, "Grü", 0.1, "ße\u2028!"]))
    assert seen == ["Grü", "Grüße\u2028!"]
    reply = attempt.reply
    assert (reply.text, reply.tokens, reply.thinking) == (seen[-1], (90, 10), "Hm")


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Streamed(["Half"], None), "broken"),
        (Streamed(["Half", 2]), "broken"),
        (Streamed(["Half", {"error": {"message": "Overloaded"}}]), "broken"),
        (Streamed(["Half"], "length"), "length"),
        (Streamed(["Half"], "content_filter"), "refusal"),
    ],
)
def test_a_part_of_a_reply_is_kept_and_says_why_it_ends(ask, reply, ending):
    attempt, _ = ask(reply)
    assert (attempt.reply.text, attempt.reply.ending) == ("Half", ending)
    assert attempt.reply.is_repeatable == (ending != "broken")


@pytest.mark.parametrize(
    "reply",
    [
        Hang(),
        Hang(sends_blanks=True),
        Streamed([], None),
        Streamed([{"error": "Overloaded"}]),
        Raw(200, "<html>"),
    ],
)
def test_no_text_is_a_failure(ask, reply):
    attempt, seen = ask(reply)
    assert attempt.failure and seen == []


@pytest.mark.parametrize(
    "refused", ["Unknown field stream_options", "You may not stream this model"]
)
def test_an_endpoint_that_refuses_to_stream_is_asked_without(ask, endpoint, refused):
    attempt, _ = ask(Raw(400, refused), "Whole")
    assert attempt.reply.text == "Whole" and "stream_options" not in endpoint.requests[1]
    assert ("stream" in endpoint.requests[1]) == ("stream_options" in refused)


def test_an_endless_reply_can_be_stopped(ask):
    attempt, _ = ask(Streamed(itertools.cycle(["More ", 0.01])), wants_more=False)
    assert attempt.reply.ending == "stopped"


def test_a_key_that_is_echoed_in_pieces_is_not_shown(ask):
    attempt, seen = ask(Streamed(["Key: ", MODEL_KEY[:-2], 0.1, MODEL_KEY[-2:], "!"]))
    assert attempt.reply.text == "Key: [key]!" and not any(MODEL_KEY[:8] in text for text in seen)
