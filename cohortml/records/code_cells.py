"""Code systems and codes as sources write them: as URIs, with prefixes, or several to a cell."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from cohortml.records.code_lists import possible_systems, titles
from cohortml.records.codes import SYSTEMS, System, is_well_formed, normalise, plain_system

Systems = tuple[System, ...]

# A name in upper case without punctuation. Where it stands for two systems, the first is the
# usual one. WHO's ICD-10 is read as ICD-10-CM, which extends it. The shortest names are PCORnet's
# and HL7's, and the numbers are HL7's OIDs.
_OID = "(URNOID)?21684011138836"
_NAMES: dict[str, Systems] = {
    rf".*ICD9(CM)?(PROC\w*|PCS|PR|PX|SG|VOL3)|I9CP|{_OID}104": ("ICD9PROC",),
    rf".*ICD9(CM)?(DX|DIAG\w*)?|I9C?(DX)?|{_OID}(103|2|42)": ("ICD9CM",),
    "0?9": ("ICD9CM", "ICD9PROC"),
    rf".*ICD10(PCS|PROC\w*|PR|PX)|.*CMSGOVMEDICARECODINGICD10|I10P|{_OID}4": ("ICD10PCS",),
    rf".*ICD10(CM|DX|DIAG\w*|WHO|CMDX)|WHOICD10|I10C|{_OID}(90|3)": ("ICD10CM",),
    r".*ICD10|I10|1?0": ("ICD10CM", "ICD10PCS"),
    rf".*CPT4?|C4|{_OID}12": ("CPT",),
    "CH|CPTHCPCS": ("CPT", "HCPCS"),
    rf".*HCPCS\w*|HC|{_OID}(285|14)": ("HCPCS",),
    rf".*SNOMED\w*|SCT|SM|{_OID}96": ("SNOMED",),
    rf".*RXNORM|RXCUI|RX|{_OID}88": ("RXNORM",),
    rf".*NDC|ND|{_OID}69": ("NDC",),
    rf".*ATC|{_OID}73": ("ATC",),
    rf".*LOINC(ORG)?|LN|LC|{_OID}1": ("LOINC",),
    "LOCAL": ("LOCAL",),
}
# A comma before one or two last digits is a spreadsheet's decimal point, as in 745,5.
_SEPARATOR = re.compile(r"[;|:~(){}\[\]\"\r\n]|,(?!\d\d?\b(?!\.))|\s[-–/]\s")
# Between two codes, and not in a date or a blood pressure.
_SLASH = re.compile(r"/(?=[A-Z]\d\d|\d{3}\.\d)")
# HL7 writes code^title^system, with ~ between repeats.
_HL7_TITLE = re.compile(r"\^[^~|;]*")
_DOTTED = re.compile(r"(?<![\w.])(?:[A-Z]\d[\dA-Z]\.[\dA-Z]{1,4}|E?\d{3}\.\d\d?)\b")


@cache
def systems_named(name: str) -> Systems:
    # pandas writes 9.0 for 09 where the column has an empty cell.
    plain = plain_system(name.removesuffix(".0"))[:100]
    return next((found for names, found in _NAMES.items() if re.fullmatch(names, plain)), ())


def system_of(code: str, stated: Systems) -> System:
    """The first of the stated systems, unless only another one can have the code."""
    first, *others = stated
    # New procedures come twice a year, so the list need not know one of the full length.
    if others and len(code) == 7 and possible_systems(code, stated) == ["ICD10PCS"]:
        return "ICD10PCS"
    for other in others:
        listed = normalise(code) in titles(other) if titles(other) else True
        if listed and is_well_formed(other, code) and not possible_systems(code, [first]):
            return other
    return first


def codes_in(cell: str, among: Sequence[System]) -> list[tuple[Systems, str]]:
    """Each code of a cell, with the systems that a prefix gave it. Titles beside it are dropped.

    What is neither a code nor a title is given too, for validation to reject.
    """
    if cell.isalnum():
        return [((), cell)]
    if "LOCAL" in among:
        # A site's own code can hold anything.
        prefix, _, rest = cell.partition(":")
        return [(named, rest)] if rest and (named := _prefix(prefix)) else [((), cell)]
    found: list[tuple[Systems, str]] = []
    named = ()
    pieces = _SEPARATOR.split(_HL7_TITLE.sub("", cell))
    for piece in filter(None, (piece.strip().strip("'") for piece in pieces)):
        if prefix_systems := _prefix(piece):
            named = prefix_systems
        else:
            found += [(named, code) for code in _codes_of(piece, among)]
    return list(dict.fromkeys(found)) or [((), cell)]


def _prefix(piece: str) -> Systems:
    # I10 is a code before it is HL7's name for a system.
    return systems_named(piece) if re.search("[A-Za-z]{3}", piece) and " " not in piece else ()


def _codes_of(piece: str, among: Sequence[System]) -> Iterator[str]:
    # WHO marks some codes with a dagger or an asterisk.
    words = [word.rstrip("†*+!") for word in piece.split()]
    listed = [code for word in words for code in _SLASH.split(word)]
    if all(_is_code(code) for code in listed) and (
        len(listed) == 1 or all(possible_systems(code, among) for code in listed)
    ):
        yield from listed
    elif not re.search("[A-Za-z]{2}", piece):
        yield piece
    else:
        first = words[0]
        # Titles start with B12 and H1N1 too.
        is_sure = re.search(r"\.|^[A-Z]\d{3}", first) or first in titles("ICD10CM")
        if leads := bool(is_sure) and _is_code(first):
            yield first
        # Among words, as in "rule out Q21.1", a code may be no diagnosis. It is not dropped unseen.
        if _DOTTED.search(piece, len(first) * leads):
            yield piece


def _is_code(word: str) -> bool:
    fits = any(is_well_formed(system, word) for system in SYSTEMS if system != "LOCAL")
    return fits and any(map(str.isdigit, word))
