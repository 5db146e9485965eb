"""Defines accounts, their roles, and what each role may do."""

import re
from dataclasses import dataclass
from enum import Enum, StrEnum


class Right(Enum):
    """Names one kind of thing that an account may do. The value completes "You may not"."""

    LIST = "list sessions"
    RUN = "run sessions or pay participants"
    RESULTS = "see results or export data"
    PERSONAL = "see personal data, labels or participants' links"
    MANAGE = "build studies or set up sessions"
    ACCOUNTS = "manage accounts or read their activity"


class Role(StrEnum):
    """Names a set of rights. The values are stored."""

    OWNER = "owner"
    RESEARCHER = "researcher"
    ASSISTANT = "assistant"
    VIEWER = "viewer"


_RIGHTS = {
    Role.OWNER: {*Right},
    Role.RESEARCHER: {*Right} - {Right.ACCOUNTS},
    Role.ASSISTANT: {Right.LIST, Right.RUN},
    Role.VIEWER: {Right.LIST, Right.RESULTS},
}
_TEST_SUFFIX = re.compile("(-dev|-demo)?(-try)?$")


@dataclass(frozen=True)
class UserAccount:
    """Says who makes a request, and what they may do."""

    name: str
    role: Role
    studies: tuple[str, ...] = ()
    """The only studies that it may see. If this is empty, it may see all."""

    @property
    def is_shared(self) -> bool:
        return self in (SHARED_PASSWORD, SHARED_TOKEN)

    def may(self, right: Right) -> bool:
        return right in _RIGHTS[self.role]

    def has_study(self, study: str) -> bool:
        """Return True if it may see a study. That includes the study's copies for trying out."""
        return not self.studies or bool({study, plain_name(study)} & {*self.studies})


def plain_name(study: str) -> str:
    """Return a study's name without what `dev`, `demo` and the builder's Try it add to it."""
    return _TEST_SUFFIX.sub("", study, count=1)


# No other account's name can have a space.
SHARED_PASSWORD = UserAccount("shared password", Role.OWNER)
"""Stands for whoever has logged in with the server's own password."""
SHARED_TOKEN = UserAccount("shared token", Role.OWNER)
"""Stands for whoever sends PROBAND_API_TOKEN."""
