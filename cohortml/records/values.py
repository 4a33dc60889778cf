"""The documented values of sex, race and the other categories, and the spellings that give them."""

import re
import tomllib
from pathlib import Path

OTHER, UNKNOWN = "other", "unknown"
NOT_A_WORD = r"[^a-z0-9]+"
_NO_ANSWER = (
    r"^(u|un|unk|na|n a|null|none)?$"
    r"|\b(unknown|declined?|refused|unable|unspecified|not (stated|reported|recorded|specified))\b"
)

# Column -> value -> pattern, in order of precedence. Read alike by Python and by Spark.
SPELLINGS: dict[str, dict[str, str]] = {
    column: {UNKNOWN: _NO_ANSWER} | patterns
    for column, patterns in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}

# Each group's name and its lowest age in whole years.
AGE_GROUPS = {"<1": 0, "1-10": 1, "11-17": 11, "18-44": 18, "45-64": 45, "65+": 65}


def plain_spelling(written: str | None) -> str:
    return re.sub(NOT_A_WORD, " ", (written or "").lower()).strip()


def unmapped_value(column: str) -> str:
    """What a spelling that nothing recognises becomes: never a claim about a person."""
    return UNKNOWN if column in ("sex", "race", "ethnicity") else OTHER


def documented_value(column: str, written: str | None) -> str:
    spelling = plain_spelling(written)
    found = (value for value, pattern in SPELLINGS[column].items() if re.search(pattern, spelling))
    return next(found, unmapped_value(column))
