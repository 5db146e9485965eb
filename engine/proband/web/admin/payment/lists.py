"""Has what the pages about payment share: the form that chooses people, and paging."""

import re
from collections.abc import Sequence
from typing import TypeVar

from flask import request
from wtforms import ValidationError

from proband.services.payments import PayChoice
from proband.web.admin.fields import ExchangeRateField, TextField, TextListField
from proband.web.admin.forms import OnceForm

_ROWS_PER_PAGE = 200
_T = TypeVar("_T")


class PaymentForm(OnceForm):
    """Chooses whom to pay, and how a panel's list is worked out.

    A browser sends nothing for a box that is not ticked. So the page adds an empty `status`, which
    tells "none is ticked" from "nothing has been chosen yet", and names each `fee` box in `asked`.
    """

    statuses = TextListField(name="status")
    only = TextField()
    without = TextField()
    with_fee = TextListField(name="fee")
    asked = TextListField()
    rate = ExchangeRateField("the exchange rate")
    method = TextField()

    def validate_only(self, field: TextField) -> None:
        if _numbers(field.data) is None:
            raise ValidationError("Give participants' numbers with commas between, such as 3, 7.")

    validate_without = validate_only

    def is_ticked(self, status: str) -> bool:
        return not self.statuses.data or status in self.statuses.data

    @property
    def choice(self) -> PayChoice:
        """Who is chosen. If a list of numbers cannot be read, nobody is."""
        only, without = _numbers(self.only.data), _numbers(self.without.data)
        return PayChoice(
            self.statuses.data or None,
            () if only is None or without is None else only or None,
            without or (),
            {status: status in self.with_fee.data for status in self.asked.data},
            self.rate.data,
        )


def _numbers(text: str) -> set[int] | None:
    parts = re.findall(r"[^\s,;]+", text)
    is_valid = all(re.fullmatch("[0-9]{1,9}", part) for part in parts)
    return {*map(int, parts)} if is_valid else None


def page_number() -> int:
    return max(1, request.args.get("page", 1, type=int))


def page_count(rows: Sequence[object]) -> int:
    return max(1, -(-len(rows) // _ROWS_PER_PAGE))


def page_of(rows: Sequence[_T]) -> Sequence[_T]:
    return rows[(page_number() - 1) * _ROWS_PER_PAGE : page_number() * _ROWS_PER_PAGE]
