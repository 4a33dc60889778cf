"""Recognising a person by their records, of which only salted hashes are kept."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

Hashes = frozenset[int]
# A patient's row in the CHART schema, with `birth_date` and `sex`.
ChartRow = Mapping[str, Any]

# Each of these tells most people apart, and an ordinary correction changes only one or two.
TELLING = ("birth_date", "coded_days", "codes", "notes")


class Fingerprint(dict[str, Hashes]):
    """Hashes by the kind of fact. A kind with none is unknown."""

    def __missing__(self, kind: str) -> Hashes:
        return frozenset()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls({kind: frozenset(hashes) for kind, hashes in json.loads(text).items()})

    def to_json(self) -> str:
        return json.dumps({kind: sorted(hashes) for kind, hashes in self.items()})

    def is_same_person(self, other: "Fingerprint") -> bool:
        """Whether at least half the telling kinds of fact agree, of those that both have."""
        votes = self._votes(other, TELLING)
        return 2 * sum(votes) >= len(votes)

    def is_surely_same_person(self, other: "Fingerprint") -> bool:
        """The test once ids are known to have moved, when twins and lookalikes are a real risk."""
        votes = self._votes(other, (*TELLING, "sex", "index_date"))
        return bool(votes) and all(votes)

    def is_merged_into(self, other: "Fingerprint") -> bool:
        held = [self[kind] <= other[kind] for kind in ("codes", "notes") if self[kind]]
        return bool(held) and all(held)

    def _votes(self, other: "Fingerprint", kinds: Iterable[str]) -> list[bool]:
        # Against the smaller set, since a chart may have grown or been cut short.
        return [
            2 * len(self[kind] & other[kind]) >= min(len(self[kind]), len(other[kind]))
            for kind in kinds
            if self[kind] and other[kind]
        ]


@dataclass(frozen=True)
class Hasher:
    # The store's own, so that no hash can be looked up in a table or matched with another store's.
    salt: str

    def one(self, value: object) -> int:
        digest = hashlib.blake2b(str(value).encode(), digest_size=5, key=self.salt.encode())
        return int.from_bytes(digest.digest())

    def fingerprint(self, **kinds: Iterable[object]) -> Fingerprint:
        return Fingerprint(
            {
                kind: frozenset(self.one(value) for value in values if value is not None)
                for kind, values in kinds.items()
            }
        )

    def person(self, chart: ChartRow) -> Fingerprint:
        """Record ids are left out, since an extract may renumber them too."""
        return self.fingerprint(
            birth_date=[chart["birth_date"]],
            sex=[chart["sex"]],
            index_date=[chart["index_date"]],
            coded_days={code["coded_on"] for code in chart["codes"]},
            codes={f"{code['code']} {code['coded_on']}" for code in chart["codes"]},
            notes={note["text"] for note in chart["notes"]},
        )
