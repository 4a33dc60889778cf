"""Terms from the official titles of codes."""

import re
from collections.abc import Iterable
from functools import cache

from cohortml.phenotypes.code_sets import CodeRange
from cohortml.records.code_lists import titles
from cohortml.records.codes import System

_ASIDE = re.compile(r" ?[(\[][^)\]]*[)\]]")
_QUALIFIER = re.compile(r"(,| with | without | not elsewhere | due to ).*")
_VAGUE = re.compile(r"\bunspecified (type of )?|^other (specified |forms of )?.*")


def title_terms(parts: Iterable[CodeRange]) -> list[str]:
    """Each title up to its first qualifier: "Ebstein's anomaly", "type 2 diabetes mellitus".

    A name that a code outside the set shares is left out: "hypertensive heart disease with heart
    failure" gives a heart failure set no term.
    """
    names, parts = set(), list(parts)
    for system in {part.system for part in parts}:
        names |= _own_names(system, "|".join(p.pattern for p in parts if p.system == system))
    return sorted(names - {""})


@cache
def _own_names(system: System, pattern: str) -> set[str]:
    listed = titles(system)
    inside = {code: _name(listed[code]) for code in filter(re.compile(pattern).match, listed)}
    starts = {listed[code][:8] for code, name in inside.items() if name}
    alike = (code for code, title in listed.items() if title[:8] in starts)
    return set(inside.values()) - {_name(listed[code]) for code in alike if code not in inside}


def _name(title: str) -> str:
    name = _VAGUE.sub("", _QUALIFIER.sub("", _ASIDE.sub("", title.lower())))
    return " ".join(re.sub(r"[^\w' -]", " ", name).split())
