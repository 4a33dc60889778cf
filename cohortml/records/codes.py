"""Code systems. A code's identity is (system, normalised code)."""

import re
from datetime import date
from typing import Literal, get_args

System = Literal[
    "ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS", "CPT", "HCPCS", "SNOMED",
    "RXNORM", "NDC", "ATC", "LOINC", "LOCAL",
]  # fmt: skip
SYSTEMS: tuple[System, ...] = get_args(System)

# An inner node of a hierarchy is well formed too.
FORMS: dict[System, str] = {
    "ICD9CM": r"[0-9]{3,5}|V[0-9]{2,4}|E[0-9]{3,4}",
    "ICD9PROC": r"[0-9]{2,4}",
    "ICD10CM": r"[A-Z][0-9][0-9A-Z]{1,5}|QA[0-9][0-9A-Z]{0,4}",
    "ICD10PCS": r"[0-9B-DF-HX][0-9A-HJ-NP-Z]{2,6}",
    "CPT": r"[0-9]{4}[0-9AFMTU]",
    "HCPCS": r"[A-V][0-9]{4}|[0-9]{4}[0-9AFMTU]",
    "SNOMED": r"[1-9][0-9]{5,17}",
    "RXNORM": r"[1-9][0-9]{0,7}",
    "NDC": r"[0-9]{8,11}",
    "ATC": r"[A-Z](?:[0-9]{2}(?:[A-Z](?:[A-Z](?:[0-9]{2})?)?)?)?",
    "LOINC": r"(?:L[APG])?[0-9]{1,7}-[0-9]",
    "LOCAL": r"\S+",
}
US_ICD10_START = date(2015, 10, 1)


def normalise(code: str) -> str:
    plain = re.sub(r"[.\s]", "", code).upper()
    # A label's NDC has hyphens, and a claim's has its three parts padded to 5, 4 and 2 digits.
    if "-" in plain and (ndc := re.fullmatch(r"(\d{4,5})-(\d{3,4})-(\d\d?)", plain)):
        return f"{ndc[1]:0>5}{ndc[2]:0>4}{ndc[3]:0>2}"
    return plain


def dotted(system: str, code: str) -> str:
    """A normalised code as people write it."""
    if system == "ICD9CM":
        place = 4 if code.startswith("E") else 3
    else:
        place = {"ICD10CM": 3, "ICD9PROC": 2}.get(system, len(code))
    return f"{code[:place]}.{code[place:]}" if len(code) > place else code


def is_well_formed(system: System, written: str) -> bool:
    """A dot out of place betrays a lost zero (38.9) or another system's code (35.51 for 355.1)."""
    code, spelling = normalise(written), "".join(written.split()).upper().removesuffix(".")
    in_place = "." not in spelling or system == "LOCAL" or dotted(system, code) == spelling
    return in_place and bool(re.fullmatch(FORMS[system], code))


def plain_system(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).upper()
