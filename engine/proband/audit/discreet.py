"""Reads sessions for someone who may not see personal data, such as an assistant or a viewer.

The admin's pages and the API get a `DiscreetTransaction` in place of the real one. So a page cannot
show a label or a personal answer by mistake: it never has them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from proband.audit.anonymize import without_file_names
from proband.audit.erase.redaction import masked
from proband.audit.erase.text_search import LONG, AuthorTexts, TextMasks, texts_in, with_texts
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import field_of
from proband.core.waves import PersonWave
from proband.runtime.sessions.lifecycle import codebook_of, require_session
from proband.store import codec
from proband.store.event_rules import RULES
from proband.store.events import Event
from proband.store.queries.roster import RosterFilter
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import Points, Record, StoredValue
from proband.store.transaction import Transaction
from proband.study.forms.view import FormData
from proband.study.text.masked import MASK
from proband.study.text.renderer import StoredFile


class _PlainMasks(TextMasks):
    """Gives every text the same mask."""

    def replacement(self, text: str) -> str:
        return MASK


class PersonalTexts:
    """Knows some sessions' personal variables, and masks copies of their values and of labels."""

    def __init__(self, tx: Transaction, sessions: Sequence[str]) -> None:
        self._tx, self._sessions = tx, [require_session(tx, name) for name in sessions]
        books = (codebook_of(tx, session) for session in self._sessions)
        variables = [variable for book in books for variable in book.variables]
        self._variables = [variable for variable in variables if variable.personal]
        self.uploads = {variable.name for variable in variables if variable.spread == "file"}
        self._names = {variable.name for variable in self._variables}

    def is_personal(self, name: str) -> bool:
        return name in self._names or field_of(name) in self._names

    def mask(self, text: str) -> str:
        return self._masks.mask(text) if self._sessions else text

    def mask_json(self, text: str) -> str:
        if '"' not in text:
            return text
        return codec.dumps(with_texts(codec.loads(text), self.mask, self.mask))

    @cached_property
    def _masks(self) -> TextMasks:
        masks = _PlainMasks(AuthorTexts(self._tx, self._sessions[0]), 0)
        written = {v.name for v in self._variables if not has_trait(v.kind, Trait.OPTION)}
        for name in (session.name for session in self._sessions):
            texts = [*texts_in([*map(codec.loads, self._tx.variables.texts_named(name, written))])]
            for player in self._tx.state.players(name):
                texts += [
                    player.label or "",
                    *(v for v in player.params.values() if len(v) >= LONG),
                ]
            for text in texts:
                masks.add(text)
        return masks


class _Filtered:
    """Wraps one query object, such as `tx.state`, and passes all its results through `clean`."""

    def __init__(
        self, part: object, clean: Callable[[Any], Any], **own: Callable[..., Any]
    ) -> None:
        self._part, self._clean = part, clean
        vars(self).update(own)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._part, name)
        return lambda *args, **kwargs: self._clean(method(*args, **kwargs))


class DiscreetTransaction(Transaction):
    """Reads the named sessions without labels, link parameters, links and personal answers.

    `for_screen` keeps what a participant's page needs in order to work: the link parameters, and
    personal answers that are no texts. That page must then be rendered as masked.
    """

    def __init__(self, tx: Transaction, sessions: Sequence[str], for_screen: bool = False) -> None:
        super().__init__(tx._sql)
        self._real, self._for_screen = tx, for_screen
        self._texts = PersonalTexts(tx, sessions)
        self.log = self._filtered(tx.log)
        self.groups = self._filtered(tx.groups)
        self.state = self._filtered(tx.state, link_parameters=lambda *_: Counter())
        # The shortcuts give bare texts, which could not be cleaned. So they find nothing.
        shortcuts = dict.fromkeys(("unlooped", "plain_answers", "series"), lambda *_: None)
        self.variables = self._filtered(tx.variables, **shortcuts)
        self.drafts = self._filtered(tx.drafts, get=self._draft)
        self.tokens = self._filtered(None, of=lambda *_: "")

    @property
    def waves(self) -> Any:
        return self._filtered(self._real.waves)

    @property
    def uploads(self) -> Any:
        return self._filtered(self._real.uploads)

    @property
    def roster(self) -> Any:
        def find(session: str, query: RosterFilter, offset: int, limit: int) -> Any:
            query = replace(query, in_labels=False)
            return self._clean(self._real.roster.find(session, query, offset, limit))

        return self._filtered(self._real.roster, find=find)

    def _filtered(self, part: object, **own: Callable[..., Any]) -> Any:
        return _Filtered(part, self._clean, **own)

    def _draft(self, player: PlayerState) -> FormData:
        typed, texts = self._real.drafts.get(player).items(), self._texts
        return {name: [*map(texts.mask, one)] for name, one in typed if not texts.is_personal(name)}

    def _clean(self, found: Any) -> Any:
        """Return the result of any query without its personal data."""
        texts = self._texts
        match found:
            case StoredValue() if texts.is_personal(found.name) and not self._for_screen:
                return found._replace(text=codec.to_text(MASK))
            case StoredValue() if found.name in texts.uploads:
                return found._replace(text=codec.dumps(without_file_names(codec.loads(found.text))))
            case StoredFile():
                return replace(found, name="file")
            case StoredValue() | Record():
                return found._replace(text=texts.mask_json(found.text))
            case Points():
                return found._replace(reason=found.reason and texts.mask(found.reason))
            case PlayerState():
                label = MASK if found.label and self._for_screen else None
                code = found.code and texts.mask(found.code)
                return found._replace(label=label, code=code, params=self._params(found))
            case PersonWave():
                return found._replace(params={})
            case Event():
                return found._replace(payload=self._payload(found))
            case Iterator():
                return map(self._clean, found)
        return type(found)(map(self._clean, found)) if type(found) in (list, tuple) else found

    def _params(self, player: PlayerState) -> dict[str, str]:
        kept = player.params.items() if self._for_screen else ()
        return {key: MASK if text == player.label else self._texts.mask(text) for key, text in kept}

    def _payload(self, event: Event) -> dict[str, Any]:
        rules, texts = RULES[event.kind], self._texts
        payload = masked(event.kind, event.payload, texts.mask, texts.mask)
        # Such an event does not say which of its parts is personal.
        is_whole = event.personal and not payload.keys() & {"values", "typed"}
        named = payload.get("personal_values", ())
        for part in payload.keys() & rules.values:
            payload[part] = {
                name: MASK if is_whole or name in named or texts.is_personal(name) else value
                for name, value in payload[part].items()
            }
            for name in payload[part].keys() & texts.uploads:
                payload[part][name] = without_file_names(payload[part][name])
        if event.personal:
            payload |= {name: MASK for name in rules.texts if payload.get(name)}
        gone: dict[str, Any] = {"label": None, "params": {}}
        return payload | {key: value for key, value in gone.items() if key in payload}
