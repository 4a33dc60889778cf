"""Which medications and measurements are needed. They outnumber diagnoses many times over."""

from dataclasses import dataclass
from functools import cached_property

from cohortml.records.codes import normalise


@dataclass(frozen=True)
class EventFilter:
    """The codes and medication names that definitions use. It may keep too many, never too few.

    A code is exact, or a prefix with `*` at its end, and matches in any system.
    """

    codes: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()

    @property
    def is_empty(self) -> bool:
        return not (self.codes or self.names)

    def has_code(self, written: str) -> bool:
        # With and without a system's prefix, as in LOINC:4548-4.
        for code in {normalise(written), normalise(written.partition(":")[2])} - {""}:
            starts = (f"{code[:end]}*" for end in range(len(code) + 1))
            if code in self._normalised or not self._normalised.isdisjoint(starts):
                return True
        return False

    def has_name(self, written: str) -> bool:
        letters = _letters(written)
        return any(name in letters for name in self._name_letters)

    @cached_property
    def _normalised(self) -> frozenset[str]:
        return frozenset(map(normalise, self.codes))

    @cached_property
    def _name_letters(self) -> list[str]:
        return list(map(_letters, self.names))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
