import typing

import pytest

from proband.store.event_rules import RULES
from proband.store.events import EventKind

pytestmark = pytest.mark.own_database


def test_no_kind_of_event_lacks_its_rules():
    assert set(RULES) == set(EventKind)


@pytest.mark.parametrize("kind", EventKind)
def test_the_rules_name_only_keys_that_the_payload_has(kind):
    rules = RULES[kind]
    assert typing.is_typeddict(rules.payload)
    named = {*rules.texts, *rules.values, rules.reference} - {None}
    assert named <= rules.payload.__annotations__.keys()


def test_an_erasure_is_told_of_every_payload_that_holds_values():
    for kind, rules in RULES.items():
        holding = {"values", "typed", "row", "masked"} & rules.payload.__annotations__.keys()
        assert set(rules.values) == holding, kind
