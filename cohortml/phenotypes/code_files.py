"""Code lists from files: a table, a VSAC export, a FHIR value set or an ATLAS concept set."""

import json
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cohortml.config.strict import read_text
from cohortml.phenotypes.code_sets import known_systems
from cohortml.phenotypes.concept_sets import Item, concept_set_codes
from cohortml.records.code_cells import system_of
from cohortml.records.codes import System, is_well_formed
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.sources.definition import SourceTable
from cohortml.sources.settings import SourceSettings

# A code as written, its system if the file states one, and where it stands.
Listed = tuple[str, str | None, str]

# The headings of an item's three marks: in ATLAS's export, and in tables made from its JSON.
_MARKS = (
    ("exclude", "excluded", "is_excluded"),
    ("descendants", "include_descendants"),
    ("mapped", "include_mapped"),
)
_UNMARKED = ("", "false", "f", "no", "n", "0", "na")
_TABLE = SourceTable.model_validate(
    {
        "columns": dict.fromkeys(("code", "concept_code"), "code?")
        | dict.fromkeys(("system", "code_system", "vocabulary", "vocabulary_id"), "text?")
        | dict.fromkeys(("concept_id", "concept_set_id", "value_set_oid"), "text?")
        | {heading: "text?" for headings in _MARKS for heading in headings}
    }
)


def read_code_list(
    path: Path, system: str | None, vocabulary: Path | None
) -> dict[System, list[str]]:
    """The file's codes by system. `system` is for those that state none."""
    found: dict[System, set[str]] = {}
    for code, stated, place in _listed(path, path.stat().st_mtime_ns, vocabulary):
        own = _system(code, stated or system, place)
        # A prefix or a range is checked with the rest of the definition.
        if code.replace(".", "").isalnum() and not is_well_formed(own, code):
            raise SettingsError(
                f"{place}: '{code}' is not a code of {own}. If a spreadsheet dropped its zeros, "
                "save the column as text."
            )
        found.setdefault(own, set()).add(code)
    if not found:
        raise SettingsError(f"{path.name} lists no code. A table needs a column called code.")
    # In order, so that sorting the file leaves the definition's hash as it was.
    return {own: sorted(codes) for own, codes in sorted(found.items())}


def _system(code: str, name: str | None, place: str) -> System:
    if not name:
        raise SettingsError(
            f"{place} states no code system. Add a column called system, or write "
            'system = "ICD10CM" beside `file`.'
        )
    try:
        return system_of(code, known_systems(name))
    except ValueError as error:
        raise SettingsError(f"{place}: {error} (or remove the row)") from None


@cache
def _listed(path: Path, changed_at: int, vocabulary: Path | None) -> list[Listed]:
    """A definition is loaded several times in a run, and a vocabulary takes seconds to search."""
    try:
        if path.suffix.lower() == ".xml":
            return list(_svs(ElementTree.parse(path).getroot(), path.name))
        if path.suffix.lower() == ".json":
            return list(_json(json.loads(read_text(path)), path.name, vocabulary))
        return list(_table(path, vocabulary))
    except DataError as error:
        raise SettingsError(str(error)) from None
    except (ElementTree.ParseError, ValueError, KeyError, TypeError, AttributeError):
        raise SettingsError(
            f"{path.name} is damaged, or is no ATLAS concept set, VSAC export or expanded FHIR "
            "value set. Export it again."
        ) from None


def _check_one_set(ids: Collection[str | None], name: str) -> None:
    """A cohort's or a measure's export also holds the sets of its exclusions and its visits."""
    if (count := len(set(filter(None, ids)))) > 1:
        raise SettingsError(
            f"{name} holds {count} value sets or concept sets. Export each that you mean on its "
            "own, or remove the others' rows, and give each file its own part."
        )


def _svs(root: ElementTree.Element, name: str) -> Iterator[Listed]:
    _check_one_set([one.get("ID") for one in root.iterfind(".//{*}DescribedValueSet")], name)
    for concept in root.iterfind(".//{*}Concept"):
        yield concept.attrib["code"], concept.get("codeSystemName", concept.get("codeSystem")), name


def _json(content: Any, name: str, vocabulary: Path | None) -> Iterator[Listed]:
    if "expansion" in content:
        codes = list(content["expansion"]["contains"])
        for code in codes:
            codes += code.get("contains", [])
            if "code" in code:
                yield code["code"], code.get("system"), name
        if len(codes) < (total := content["expansion"].get("total", 0)):
            raise SettingsError(
                f"{name} is one page of an expansion, with {len(codes):,} of its {total:,} codes. "
                "Export the whole value set, as Excel or XML if the server sends pages."
            )
        return
    items = [
        Item(
            str(item["concept"]["CONCEPT_ID"]),
            item["concept"]["VOCABULARY_ID"],
            str(item["concept"]["CONCEPT_CODE"]),
            *(bool(item.get(key)) for key in ("isExcluded", "includeDescendants", "includeMapped")),
        )
        for item in content.get("expression", content)["items"]
    ]
    yield from ((code, system, name) for system, code in concept_set_codes(items, vocabulary, name))


def _table(path: Path, vocabulary: Path | None) -> Iterator[Listed]:
    from cohortml.sources.folder import read_file  # Only definitions with files wait for it.

    items, sets = [], set()
    for batch in read_file(path, path.name, _TABLE, SourceSettings(location=str(path.parent))):
        for row in batch.to_pylist():
            cells = {name: str(cell or "").strip() for name, cell in row.items()}
            code = cells.get("code") or cells.get("concept_code")
            omop_system = cells.get("vocabulary") or cells.get("vocabulary_id")
            marks = [
                any(cells.get(heading, "").lower() not in _UNMARKED for heading in headings)
                for headings in _MARKS
            ]
            sets.add(code and (cells.get("concept_set_id") or cells.get("value_set_oid")))
            place = f"{path.name}, line {cells['_line']}"
            if code and omop_system and cells.get("concept_id"):
                items.append(Item(cells["concept_id"], omop_system, code, *marks))
            elif code and any(marks):
                raise SettingsError(
                    f"{place}: only an ATLAS concept set can mark a code to exclude or expand. "
                    "Remove the row, or end the code with *."
                )
            elif code:
                yield code, cells.get("system") or cells.get("code_system") or omop_system, place
    _check_one_set(sets, path.name)
    for system, code in concept_set_codes(items, vocabulary, path.name):
        yield code, system, path.name
