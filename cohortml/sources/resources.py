"""FHIR's NDJSON files, known by the resources in them. Bulk Data gives their names no meaning."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic_core import from_json

from cohortml.sources.file_formats import naming_faults
from cohortml.sources.parts import name_key
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import BLOCK, lines_of, open_text, read_ndjson, refuse_other_json

_MAY_BE_NDJSON = re.compile(r"(\.(ndjson|jsonl?)|^[^.]*)(\.gz)?$", re.I)
_TYPE = re.compile(r'"resourceType"\s*:\s*"(\w+)"')


@dataclass(frozen=True)
class ResourceFile:
    path: Path
    name: str
    # In lower case. Lines that name no type count as the first, and validation rejects them.
    types: tuple[str, ...]
    settings: SourceSettings

    def read(self, wanted: str, column: str) -> Iterator[pa.RecordBatch]:
        with naming_faults(self.name):
            for batch in read_ndjson(self.path, self.name, column, self.settings):
                if len(self.types) > 1:
                    types = (_type_of(line) or self.types[0] for line in batch[column].to_pylist())
                    batch = batch.filter(pa.array([each == wanted for each in types], pa.bool_()))
                yield batch


def resource_file(
    path: Path, name: str, wanted: Collection[str], settings: SourceSettings
) -> ResourceFile | None:
    """None if the file holds no resources."""
    if not (path.is_file() and _MAY_BE_NDJSON.search(path.name)):
        return None
    types: dict[str, None] = {}
    with naming_faults(name):
        with path.open("rb") as head:
            if not path.suffix and head.read(1) != b"{":
                return None
        with open_text(path, name, settings) as file:
            while block := file.read(BLOCK >> 3):
                block += next(lines_of(file, name, 1), "")
                # Only parsing tells a resource from one that it contains.
                if {found.lower() for found in set(_TYPE.findall(block))} - types.keys():
                    if not types and ".ndjson" in name.lower():
                        refuse_other_json(block.partition("\n")[0], name)
                    types |= dict.fromkeys(filter(None, map(_type_of, block.split("\n"))))
                # Reading on through every lab result would cost more than the rest of the source.
                if all(each not in wanted and each in name_key(name) for each in types):
                    break
    return ResourceFile(path, name, tuple(types), settings) if types else None


def _type_of(line: str) -> str | None:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        return from_json(line.lstrip("\ufeff"))["resourceType"].lower()
    return None
