"""The parts of a code set: codes, prefixes and ranges of one system, or medications' names."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache
from string import ascii_uppercase, digits
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from cohortml.config.strict import Section, suggestion
from cohortml.records.code_cells import systems_named
from cohortml.records.codes import FORMS, SYSTEMS, System, normalise

# In these systems a code begins with its parent.
HIERARCHICAL = ("ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS", "ATC")
LAB_SYSTEMS, DRUG_SYSTEMS = ("LOINC", "LOCAL"), ("RXNORM", "NDC", "ATC")
_NUMBERED = ("CPT", "HCPCS")
_DASH = r"\s*[-–—]\s*"

# A regular expression in pieces.
Parts = tuple[str, ...]


def known_systems(name: object) -> tuple[System, ...]:
    """Those that a name can stand for, the usual one first."""
    if not (systems := systems_named(str(name))):
        close = suggestion(str(name), [system.lower() for system in SYSTEMS])
        raise ValueError(f"no code system '{name}': {close}")
    return systems


KnownSystem = Annotated[System, BeforeValidator(lambda name: known_systems(name)[0])]


class CodeRange(Section):
    """Codes of one system: exact ("745.5"), by prefix ("Q21.1*") or a range ("E08-E13")."""

    system: KnownSystem
    codes: tuple[str, ...] = ()
    # In place of both: words of a medication's name. A chart shows the word as a LOCAL code.
    names: tuple[str, ...] = ()
    excluding: tuple[str, ...] = ()
    valid_from: date | None = None
    valid_until: date | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_are_local(cls, keys: Any) -> Any:
        return {"system": "LOCAL"} | keys if isinstance(keys, dict) and "names" in keys else keys

    @model_validator(mode="after")
    def _check_forms(self) -> Self:
        if bool(self.codes) == bool(self.names) or (self.names and self.system != "LOCAL"):
            raise ValueError("give `system` and `codes`, or `names`, or `file`")
        for name in self.names + self.excluding if self.names else ():
            if "*" in name or not _words(name).strip():
                raise ValueError(f"'{name}' is not a word; write each name in full")
        for entry in self.codes + self.excluding:
            spelt_out(self.system, entry)
        return self

    @cached_property
    def included(self) -> frozenset[str]:
        """`codes` as normalised codes and prefixes, without ranges."""
        entries = self.codes + self.names
        return frozenset(one for entry in entries for one in spelt_out(self.system, entry))

    @cached_property
    def excluded(self) -> frozenset[str]:
        return frozenset(one for entry in self.excluding for one in spelt_out(self.system, entry))

    @cached_property
    def pattern(self) -> str:
        """A regular expression over normalised codes."""

        def any_of(entries: frozenset[str]) -> str:
            return trie({tuple(".*" if c == "*" else re.escape(c) for c in e) for e in entries})

        refused = f"(?!{any_of(self.excluded)}$)" if self.excluding else ""
        return f"^{refused}{any_of(self.included)}$"

    def holds(self, system: str, code: str) -> bool:
        """Whether a normalised code is in the range, whatever its date."""
        if system != self.system:
            return False
        spellings = [code, *(f"{code[:end]}*" for end in range(1, len(code) + 1))]
        return self.excluded.isdisjoint(spellings) and not self.included.isdisjoint(spellings)

    def name_in(self, medication: str | None) -> str | None:
        """The first of `names` that is in a medication's name, unless one of `excluding` is."""
        if not self.names or not medication:
            return None
        words = _words(medication)
        if any(_words(name) in words for name in self.excluding):
            return None
        return next((name for name in self.names if _words(name) in words), None)


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """With a space at each end, so that one name is in another only as whole words."""
    return " ".join(["", *re.findall(r"[^\W\d_]+|\d+", name.casefold()), ""])


def ends_of(entry: str) -> list[str]:
    return re.split(_DASH, entry)


def spelt_out(system: System, entry: str) -> list[str]:
    """The normalised codes, and prefixes ending in *, that one entry stands for."""
    ends = ends_of(entry)
    if len(ends) == 2 and system in HIERARCHICAL + _NUMBERED:
        low, high = (_normalised(system, end, entry).removesuffix("*") for end in ends)
        between = list((_prefixes if system in HIERARCHICAL else _numbers)(low, high))
        if not between:
            raise ValueError(f"'{entry}' holds no code; write the lower code first")
        return between
    return [_normalised(system, entry, entry)]


def trie(patterns: set[Parts]) -> str:
    """Any of `patterns`, with what they begin with written once: a long list then stays fast."""
    by_first: dict[str, set[Parts]] = {}
    for parts in patterns - {()}:
        by_first.setdefault(parts[0], set()).add(parts[1:])
    branches = [first + trie(rests) for first, rests in sorted(by_first.items())]
    if len(branches) < 2 and () not in patterns:
        return "".join(branches)
    return f"(?:{'|'.join(branches)}){'?' if () in patterns else ''}" if branches else ""


def _normalised(system: System, written: str, entry: str) -> str:
    code = normalise(written)
    if not re.fullmatch(r"[0-9A-Z]+\*" if code.endswith("*") else FORMS[system], code):
        raise ValueError(
            f"'{entry}' is not a code of {system}; write each code in full, a prefix with * at "
            "its end, or a range such as E08-E13"
        )
    return code


def _prefixes(low: str, high: str) -> Iterator[str]:
    """From `low` to `high` with its descendants, in the order of digits and then letters."""
    if not low and not high:
        yield "*"
        return
    for first in digits + ascii_uppercase:
        if low[:1] <= first <= (high[:1] or "Z"):
            rests = (end[1:] if end.startswith(first) else "" for end in (low, high))
            yield from (first + rest for rest in _prefixes(*rests))


def _numbers(low: str, high: str) -> Iterator[str]:
    """Counted, not sorted: 0101T is no part of 00100-01999."""
    shape = re.sub(r"\d+", "{}", low)
    if shape != re.sub(r"\d+", "{}", high) or len(low) != len(high) or shape.count("{}") != 1:
        raise ValueError(f"'{low}-{high}' is no range; its ends must differ in their number alone")
    first, last = (re.sub(r"\D", "", end) for end in (low, high))
    yield from (shape.format(str(n).zfill(len(first))) for n in range(int(first), int(last) + 1))
