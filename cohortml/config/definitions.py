"""What phenotype and outcome definitions share: a format with migrations, and a stable hash."""

import hashlib
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic_core import to_json

from cohortml.config.formats import Versioned
from cohortml.config.strict import Section


class Definition(Versioned):
    """Read from TOML and from inside a stored model alike, so both pass through the migrations."""

    # The keys that each table had in the first release, by the table's path. These are hashed
    # always, and in this order. Any other is hashed only where it differs from its default.
    FIRST_KEYS: ClassVar[Mapping[str, str]]

    @property
    def canonical(self) -> str:
        """The text that is hashed. Neither a migration nor a new defaulted key changes it."""
        return to_json({"format": 1} | _hashed(self, self.FIRST_KEYS, "")).decode()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.canonical.encode()).hexdigest()[:16]


def _hashed(value: Any, first_keys: Mapping[str, str], path: str) -> Any:
    if isinstance(value, dict):
        return {key: _hashed(item, first_keys, path) for key, item in value.items()}
    if isinstance(value, tuple) and value and not isinstance(value[0], str):
        return [_hashed(item, first_keys, path) for item in value]
    if not isinstance(value, Section):
        return value
    first = first_keys.get(path, "").split()
    later = sorted(
        name
        for name, field in type(value).model_fields.items()
        if name not in [*first, "format"]
        and not field.exclude
        and getattr(value, name) != field.get_default(call_default_factory=True)
    )
    return {
        name: _hashed(getattr(value, name), first_keys, f"{path}.{name}".lstrip("."))
        for name in first + later
    }
