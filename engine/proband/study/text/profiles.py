"""This module defines `Profiles`, the value that a `Conjoint` sets in each task."""

from typing import Any

from markupsafe import Markup

from proband.core.custom_types import register_type
from proband.study.text.language import Language

# A narrow screen lays the rows out anew, and some browsers then forget that this is a table unless
# it has these roles.
_TABLE = Markup('<table class="profiles" role="table">{}<tbody role="rowgroup">{}</tbody></table>')
_HEAD = Markup('<thead role="rowgroup"><tr role="row">{}</tr></thead>')
_COLUMN = Markup('<th scope="col" role="columnheader">{}</th>')
_ROW = Markup('<tr role="row"><th scope="row" role="rowheader"><bdi>{}</bdi></th>{}</tr>')
_CELL = Markup('<td role="cell"><bdi>{}</bdi></td>')


class Profiles(list[dict[str, Any]]):
    """Holds one task's profiles. Each is a dict from attribute to level, in the person's order."""

    def as_table(self, language: Language) -> Markup:
        """Return a table with a row for each attribute, and a column for each profile."""

        def shown(value: object) -> str:
            return language.translate(language.show(value).strip())

        def row(attribute: str) -> Markup:
            cells = (_CELL.format(shown(profile.get(attribute))) for profile in self)
            return _ROW.format(shown(attribute), Markup().join(cells))

        titles = [language.message("profile", number=n) for n in range(1, len(self) + 1)]
        head = Markup().join(map(_COLUMN.format, [language.message("attribute"), *titles]))
        attributes = dict.fromkeys(attribute for profile in self for attribute in profile)
        rows = Markup().join(map(row, attributes))
        return _TABLE.format(_HEAD.format(head) if len(self) > 1 else "", rows)


# The name is stored with the data, so it cannot change.
register_type(Profiles, list, Profiles, name="proband.Profiles")
