"""The codes that an ATLAS concept set stands for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.codes import SYSTEMS, System, is_well_formed
from cohortml.runtime.errors import SettingsError
from cohortml.sources.definition import SourceTable, load_layout
from cohortml.sources.settings import SourceSettings

# By OMOP's name in upper case. Records hold no code of its other vocabularies.
_SYSTEMS: dict[str, System] = {name: name for name in SYSTEMS if name != "LOCAL"}
_SYSTEMS["CPT4"] = "CPT"
_COLUMNS = {
    "concept": ("concept_id", "vocabulary_id", "concept_code"),
    "concept_ancestor": ("ancestor_concept_id", "descendant_concept_id"),
    "concept_relationship": ("concept_id_2", "concept_id_1", "relationship_id"),
}


class Item(NamedTuple):
    concept_id: str
    vocabulary: str
    code: str
    is_excluded: bool = False
    with_descendants: bool = False
    with_mapped: bool = False


def concept_set_codes(
    items: Sequence[Item], vocabulary: Path | None, name: str
) -> set[tuple[str, str]]:
    """Each included concept's system and code, and those of the source codes that map to it.

    ATLAS finds a standard concept in records that were billed under any code mapped to it, and
    cohortml reads codes as they were billed.
    """
    if not items:
        return set()
    ancestors = [item.concept_id for item in items if item.with_descendants]
    descendants = _rows(vocabulary, "concept_ancestor", ancestors, name if ancestors else None)
    sides: dict[bool, set[str]] = {False: set(), True: set()}
    for item in items:
        below = [one for above, one in descendants if above == item.concept_id]
        sides[item.is_excluded].update([item.concept_id, *(below * item.with_descendants)])
    needs_mapped = name if any(item.with_mapped for item in items) else None
    links = _rows(vocabulary, "concept_relationship", [*sides[False] - sides[True]], needs_mapped)
    mapped = {source for _, source, relationship in links if relationship == "Maps to"}
    included = (sides[False] | mapped) - sides[True]

    concepts: list[tuple[str, ...]] = [item[:3] for item in items if item.concept_id in included]
    if unlisted := included - {concept[0] for concept in concepts}:
        concepts += _rows(vocabulary, "concept", [*unlisted], name)
    codes = {(_SYSTEMS.get(system.upper()), code) for _, system, code in concepts}
    # A vocabulary also holds chapters and modifiers. A * is the user's, added to a heading.
    return {
        (system, code)
        for system, code in codes
        if system and is_well_formed(system, code.removesuffix("*"))
    }


def _rows(
    folder: Path | None, table: str, keys: list[str], needed_by: str | None
) -> list[tuple[str, ...]]:
    """The rows of a vocabulary table whose first column is among `keys`, read a block at a time."""
    from cohortml.sources.folder import FolderSource

    columns = _COLUMNS[table]
    wanted = SourceTable.model_validate(
        {"columns": dict.fromkeys(columns, "text"), "unquoted_tabs": True}
    )
    parts = []
    if keys and folder and folder.is_dir():
        source = FolderSource(
            folder, load_layout("omop", folder), SourceSettings(location=str(folder))
        )
        parts = source.parts(table, wanted, None)
    found: list[tuple[str, ...]] = []
    values, is_empty = pa.array(keys, pa.string()), True
    for batch in (batch for part in parts for batch in part.batches() if len(batch)):
        is_empty = False
        kept = batch.filter(pc.is_in(batch[columns[0]].cast(pa.string()), values))
        found += zip(*(kept[c].cast(pa.string()).to_pylist() for c in columns), strict=True)
    if keys and needed_by and is_empty:
        raise SettingsError(
            f"{needed_by} includes descendants or mapped concepts, which need OMOP's vocabulary "
            f"tables, and {table.upper()} is missing or empty. Download the vocabulary from Athena "
            'and write vocabulary = "FOLDER" beside `file`, or list the codes themselves, as '
            "ATLAS's includedConcepts.csv and mappedConcepts.csv do."
        )
    return found
