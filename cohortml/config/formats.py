"""Format versions. Each store lists its migrations; the first turns format 1 into format 2."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from pydantic import model_validator

from cohortml.config.strict import Section

Step = TypeVar("Step")
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def current_format(migrations: Sequence[object]) -> int:
    return len(migrations) + 1


def migrations_from(found: Any, migrations: Sequence[Step]) -> Sequence[Step]:
    """The steps from format `found` to today's. Raises ValueError for any other format."""
    if found not in range(1, current_format(migrations) + 1):
        raise ValueError(
            f"format is {found!r}, and this cohortml reads formats up to "
            f"{current_format(migrations)}. Upgrade cohortml"
        )
    return migrations[int(found) - 1 :]


class Versioned(Section):
    """A whole TOML file. A new key with a default needs neither a migration nor a new format."""

    MIGRATIONS: ClassVar[tuple[Migration, ...]] = ()

    format: int = 1

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        """Keys are judged after migration, since a migration may rename them."""
        if isinstance(data, dict):
            for migrate in migrations_from(data.get("format", 1), cls.MIGRATIONS):
                data = migrate(data)
            data = data | {"format": current_format(cls.MIGRATIONS)}
        return super()._reject_unknown_keys(data)  # type: ignore[operator]
