"""Names and types the keys of each kind of event's payload.

The keys are stored, so none may be renamed. `event_rules.RULES` says which class belongs to which
kind of event. To read a payload with its types, call `event.read(payloads.Ended)`.

A key that is `NotRequired` is missing from some events. An erasure can also remove keys, and it
adds the key `erased`, which lists the variables that the event has lost.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

Encoded = dict[str, Any]
"""Values by name, in the form that `codec.encode` gives them."""


class Empty(TypedDict):
    """The payload of an event whose kind and place say everything."""


class Opened(TypedDict):
    """A session was opened with these options."""

    study: str
    seed: int
    settings: Any
    size: int | None
    test: bool
    entry: str
    stand_ins: bool
    design: Any


class Configured(TypedDict, total=False):
    """A session was changed. Only the parts that changed are present."""

    size: int | None
    entry: str
    stand_ins: bool
    settings: Any
    holds: list[str]
    endings: dict[str, dict[str, str]]
    budget: dict[str, Any]
    design: Any
    excludes: dict[str, list[str]]
    hide_outcomes: bool
    put_away: bool


class Registered(TypedDict):
    """The session runs under this pre-registration from now on."""

    text: str
    files: dict[str, str]
    """The digest of each of the study's files when it was drafted."""
    joined: int
    """How many people had joined the session by now."""


class Adopted(TypedDict):
    """The session runs the event's version of its study from now on.

    With `kept`, the players up to that number keep the version that they have, except those in
    `moved`. With `stays`, the session keeps this version although a newer one is deployed.
    """

    folder: str
    packages: dict[str, str]
    kept: NotRequired[int]
    moved: NotRequired[list[int]]
    stays: NotRequired[bool]


class TimeReturned(TypedDict):
    """Running clocks got back the time since the server went down."""

    since: float


class Trouble(TypedDict):
    """The session's models cannot be asked. A message of None says that they can again."""

    message: str | None


class Joined(TypedDict):
    """A person or an agent joined the session."""

    kind: str
    agent: str | None
    language: str
    stand_in: NotRequired[bool]
    cell: NotRequired[int]
    simulated: NotRequired[bool]


class Identified(TypedDict, total=False):
    """A person came with a label or link parameters. `by` names those that identify someone.

    At the step of a wave, it holds the link by which they came back for that wave.
    """

    label: str | None
    params: dict[str, str]
    by: Sequence[str]


class Spoke(TypedDict):
    """A player's language changed."""

    language: str


class Arrived(TypedDict):
    """A player came to a page. `back` is the visit that Back leads to. A live page has a pool."""

    back: int | None
    pool: NotRequired[str]


class Queued(TypedDict):
    """A player began to wait with the others of this pool."""

    pool: str


class Left(TypedDict):
    """A player left a page."""

    timed_out: bool


class ClockSet(TypedDict):
    """A deadline was set. A `fixed` one is a time of day, which no pause or outage moves."""

    due: float
    fixed: bool


class Loading(TypedDict):
    """A timed page with pictures was sent. Its deadline moved by the most that they may take."""

    seconds: float


class Loaded(TypedDict):
    """A page was shown after `seconds` of loading. Its deadline lost the `unused` extra time."""

    seconds: float
    unused: float


class Flagged(TypedDict):
    """A player raised a signal, such as pasting into a text field."""

    flag: str


Ended = TypedDict(
    "Ended",
    {
        "status": str,
        "code": str | None,
        "from": NotRequired[list[str]],
        "clocks": NotRequired[list[list[Any]]],
    },
)
"""A player's study ended. For a member of a group, `from` is their step and scope, and `clocks`
their deadlines, so that a stand-in can take over from there."""


class Set(TypedDict):
    """Variables got values. `depths` marks those that belong to an outer pass of a loop."""

    source: str
    values: Encoded
    depths: NotRequired[dict[str, int]]
    compared: NotRequired[list[str]]


class Acted(TypedDict):
    """A player used an action. The `key` makes a repeated request count once."""

    action: str
    key: str
    values: Encoded
    personal_values: NotRequired[list[str]]


class Paid(TypedDict):
    """A player earned points."""

    points: str
    reason: str


class Recorded(TypedDict):
    """Study code or a script added a row to a table. A `shared` row is not its owner's own data.

    `by_model` marks a message from the model's side of a chat.
    """

    name: str
    row: NotRequired[Encoded]
    shared: NotRequired[bool]
    by_model: NotRequired[bool]


class Received(TypedDict):
    """A browser sent the rows of an attempt up to the number `rows`.

    `bytes` and `names` sum up all that the player's scripts have saved.
    """

    key: str
    attempt: int
    rows: int
    bytes: int
    names: list[str]


class Replied(TypedDict):
    """An action's handler returned these values to the script that sent `key`."""

    key: str
    values: NotRequired[Encoded]


class Assigned(TypedDict):
    """A unit got an arm. While its place is `held`, it counts in the balance of the pool."""

    pool: str
    arm: str
    held: bool


class Erased(TypedDict):
    """An erasure changed this many events."""

    events: int


class WentBack(TypedDict):
    """A player went back to the page of this earlier visit."""

    to: int


class Withdrawn(TypedDict):
    """Values that Back had hidden were dropped: those of one page, or `all` after `since`."""

    all: bool
    since: NotRequired[int]


class Matched(TypedDict):
    """A group was formed. Each seat is a player's number and their role."""

    seats: list[Any]


class Unseated(TypedDict):
    """A leaver was taken out of their group."""

    player: int


class Replaced(TypedDict):
    """The agent `by` took the seats of a leaver in these groups."""

    player: int
    by: int
    groups: list[int]


Inherited = TypedDict("Inherited", {"from": str, "names": list[str]})
"""An agent started with copies of these variables of another player."""


class Unjudged(TypedDict):
    """A validator raised an error, so this input could be neither accepted nor refused."""

    typed: Mapping[str, Sequence[str]]


class Parked(TypedDict):
    """An error in study code stopped a player. `resume` says how to try again."""

    resume: str
    unjudged: int | None
    error: str
    traceback: str


class Resumed(TypedDict):
    """A parked player was tried again after this many seconds."""

    seconds: float


class Intervened(TypedDict):
    """The admin gave the command `deed`. Its effects follow as events of their own."""

    deed: str
    key: str | None
    reason: NotRequired[str]
    page: NotRequired[str]
    room: NotRequired[str]
    action: NotRequired[str]
    values: NotRequired[Encoded]
    personal_values: NotRequired[list[str]]


class Seated(TypedDict, total=False):
    """A participant got a seat in a room."""

    room: str
    seat: str


class HoldSet(TypedDict):
    """A participant will wait before this page. "" means the next page, and None ends the hold."""

    page: str | None


class Messaged(TypedDict):
    """The admin sent a message. `after` is the earlier message that is still unconfirmed."""

    text: str
    after: int | None


class Corrected(TypedDict):
    """The admin replaced values that the event `of` had set."""

    values: Encoded
    of: int
    source: str


class Adjusted(TypedDict):
    """The admin added this amount of money to a payment."""

    amount: str


class Scheduled(TypedDict):
    """A player reached a wave, and got these times for it."""

    opens: float
    closes: float | None
    grace: float | None


class WaveEnded(TypedDict):
    """A player's wave is over, and has earned them this much money."""

    status: str
    fee: str


class Mailed(TypedDict):
    """The mail server took a wave's invitation (0), or its reminder with this number."""

    reminder: int


class MailChosen(TypedDict):
    """A person stopped the study's mails, or asked for them again."""

    wanted: bool


class Stocked(TypedDict):
    """A collection got its `start` items, in stored form."""

    collection: str
    items: list[Any]


class Claimed(TypedDict):
    """A player reserved an item that may be used this many times."""

    collection: str
    item: int
    author: int | None
    times: int


class Used(TypedDict):
    """A player's claim counts. Once they are `through` its steps, what they added is offered."""

    through: bool


class Contributed(TypedDict):
    """A player added an item, whose value is `values["value"]`."""

    collection: str
    item: int
    parent: int | None
    review: bool
    values: Encoded


class Reviewed(TypedDict):
    """The admin passed a contribution, or it was taken out of its collection."""

    collection: str
    item: int
    passed: bool


class CodingDefined(TypedDict):
    """A model is to code the answers to a field by these codes, which the file `list` had."""

    field: str
    codes: dict[str, str]
    list: str
    model: str
    temperature: float | None
    language: str


class Coded(TypedDict):
    """An answer was coded, `by` "model" or "researcher", as the event `coding` defines it.

    The answer is that of the event `of`. `values["applies"]` has a 1 or a 0 for each code.
    """

    coding: int
    of: int
    grid_row: str | None
    by: str
    values: Encoded


class Shown(TypedDict):
    """A model read a page. A `briefing` stays in its memory when older pages are dropped."""

    page: str
    visit: NotRequired[int]
    briefing: NotRequired[bool]


Sent = TypedDict(
    "Sent",
    {
        "system": str,
        "page": str,
        "request": str,
        "memory": list[Any],
        "since": int,
        "visit": int,
        "briefing": bool,
        "in_call": bool,
        "try": int,
        "chat": str,
        "lines": list[int],
        "masked": dict[str, str],
        "speakers": dict[str, str],
        "coding": int,
        "model": str,
        "endpoint": str,
        "parameters": dict[str, Any],
        "at": float,
    },
    total=False,
)
"""A request is about to go to a model. The keys mean the same as in `Prompted`."""


Prompted = TypedDict(
    "Prompted",
    {
        # What was asked. `memory` refers to the earlier events that the prompt repeated.
        "system": str,
        "page": str,
        "request": str,
        "memory": list[Any],
        "since": int,
        "visit": int,
        "briefing": bool,
        "in_call": bool,
        "try": int,
        # In a chat: its name, the events of its messages, and what the model got in their place.
        "chat": str,
        "lines": list[int],
        "masked": dict[str, str],
        "speakers": dict[str, str],
        # For coding an answer: the event that defines the coding.
        "coding": int,
        # The call. `sent` refers to the event that announced it, if it went to an endpoint.
        "sent": int,
        "model": str,
        "endpoint": str | None,
        "parameters": dict[str, Any],
        "key": str,
        "cached": bool,
        "at": float,
        "seconds": float,
        "tokens": list[int],
        "cost": str | None,
        # What came back, and what followed from it.
        "reply": str | None,
        "thinking": str | None,
        "ending": str,
        "answered_by": str | None,
        "outcome": str,
        "problem": str | None,
        "note": str,
        "reasons": str | None,
        "answered": list[str],
        "settled": str | None,
        "forget_before": int,
    },
    total=False,
)
"""A model was asked once."""


class RunPrepared(TypedDict):
    """A payment run was put together `by` someone. Its `number` counts the session's runs.

    Each of `lines` has a participant's number and three amounts: all that they get, the fees
    among that, and what a panel pays by itself. `method` is a `PayMethod`, and `rate` is what one
    unit of the study's currency is worth in the panel's.
    """

    number: int
    method: str
    lines: list[list[Any]]
    rate: str | None
    key: str | None
    by: str


class RunPaid(TypedDict):
    """A payment run was marked as paid."""

    number: int
    by: str


class RunReversed(TypedDict):
    """A payment run was taken back, before or after it was marked as paid."""

    number: int
    reason: str
    by: str
