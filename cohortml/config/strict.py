"""Reading TOML strictly: a misspelt key must never fall back to a default in silence."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from cohortml.runtime.errors import SettingsError

_IN_TOMLS_WORDS = {
    "tuple_type": "should be a list, in square brackets",
    "too_short": "lists too few items",
    "model_type": "should be a table",
    "dict_type": "should be a table",
    "string_type": "should be text, in quotes",
    "missing": "is missing",
}


def suggestion(given: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(known)
    close = difflib.get_close_matches(given.lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("not a known time zone; write one like America/New_York") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Section(BaseModel):
    """One TOML table."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            unknown = [key for key in data if key not in keys and key not in cls.model_fields]
            if unknown:
                raise ValueError(
                    "; ".join(f"unknown key '{key}': {suggestion(key, keys)}" for key in unknown)
                )
        return data


S = TypeVar("S", bound=Section)


def parse_toml(text: str, model: type[S], origin: str, folder: Path | None = None) -> S:
    """`folder`, to which paths in the text are relative, is the validators' context."""
    return validated(toml_table(text, origin), model, origin, folder)


def toml_table(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            f"{origin} is not valid TOML: {error}. "
            "Text needs straight quotes, and a path with backslashes needs 'single quotes'."
        ) from None


def validated(table: dict[str, Any], model: type[S], origin: str, folder: Path | None = None) -> S:
    try:
        return model.model_validate(table, context=folder)
    except ValidationError as error:
        # Only pydantic's message is shown: its `input` could be a URL with a password.
        problems = [
            f"  {'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + _IN_TOMLS_WORDS.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            for problem in error.errors()
            # A list whose items were refused is not also too short.
            if problem["type"] != "too_short"
            or len(problem["input"]) < problem["ctx"]["min_length"]
        ]
        raise SettingsError("\n".join([f"{origin} needs correcting:", *problems])) from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(
            f"{path} is not UTF-8, which TOML requires. Save it as UTF-8."
        ) from None


def read_toml(path: Path, model: type[S]) -> S:
    return parse_toml(read_text(path), model, str(path), path.parent)
