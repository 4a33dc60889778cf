"""Reviewers' private links. The store keeps a hash of each, and never the link."""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Literal, get_args

from cohortml.config.strict import suggestion
from cohortml.review.answers import reviewer_key
from cohortml.review.store import Reviews
from cohortml.runtime.errors import SettingsError

# Each may do all that the one before may. An adjudicator also gets the disputed charts, and a
# coordinator also sees everyone's progress.
Role = Literal["reviewer", "adjudicator", "coordinator"]
MOST_DAYS = 366
_STANDING = """
    SELECT name, role, token_hash FROM invitations
    WHERE invitation_id IN (SELECT max(invitation_id) FROM invitations GROUP BY who)
        AND expires_at > CURRENT_TIMESTAMP
"""


@dataclass(frozen=True)
class Reviewer:
    name: str
    role: Role
    token_hash: str = field(repr=False)

    @property
    def who(self) -> str:
        return reviewer_key(self.name)

    @property
    def adjudicates(self) -> bool:
        return self.role != "reviewer"

    @property
    def coordinates(self) -> bool:
        return self.role == "coordinator"


def invite(reviews: Reviews, name: str, role: str, days: float) -> str:
    """A new token, which ends that reviewer's earlier one."""
    if not reviewer_key(name):
        raise SettingsError("Name the reviewer, with letters or digits.")
    if role not in get_args(Role):
        raise SettingsError(f"There is no role '{role}': {suggestion(role, get_args(Role))}")
    if not 0 < days <= MOST_DAYS:
        raise SettingsError(f"A link lasts for more than 0 days, and for at most {MOST_DAYS}.")
    token = secrets.token_urlsafe(32)
    _add(reviews, " ".join(name.split()), role, _hash(token), days)
    return token


def revoke(reviews: Reviews, name: str) -> None:
    known = dict(reviews.execute("SELECT who, name FROM invitations").fetchall())
    if reviewer_key(name) not in known:
        hint = suggestion(name, known.values()) if known else "nobody has been invited"
        raise SettingsError(f"'{name}' has no link: {hint}")
    _add(reviews, known[reviewer_key(name)], "reviewer", "", 0)


def invited(reviews: Reviews) -> list[Reviewer]:
    """Those whose links work now."""
    return [Reviewer(*row) for row in reviews.execute(_STANDING)]


def holder_of(reviews: Reviews, token: str) -> Reviewer | None:
    given = _hash(token)
    return next((r for r in invited(reviews) if secrets.compare_digest(r.token_hash, given)), None)


def _add(reviews: Reviews, name: str, role: str, token_hash: str, days: float) -> None:
    reviews.execute(
        "INSERT INTO invitations (who, name, role, token_hash, expires_at)"
        " VALUES (?, ?, ?, ?, datetime('now', ?))",
        [reviewer_key(name), name, role, token_hash, f"{days:f} days"],
    )


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
