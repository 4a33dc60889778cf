"""The documented values of sex, race and the other categories, and the spellings that give them."""

import re
import tomllib
from pathlib import Path

OTHER, UNKNOWN = "other", "unknown"
_NO_ANSWER = (
    r"^(u|un|unk|na|n a|ni|r|asku|nat|null|none)?$"
    r"|\b(unknown|declined?|refused|unable|unspecified|not (stated|reported|recorded|specified))\b"
)
_CERTAIN = ("died", "against_advice")

# Column -> value -> pattern, in order of precedence.
SPELLINGS: dict[str, dict[str, str]] = {
    # Billing code 42 is "Expired, place unknown".
    column: {value: patterns[value] for value in _CERTAIN if value in patterns}
    | {UNKNOWN: _NO_ANSWER}
    | patterns
    for column, patterns in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}


def unmapped_value(column: str) -> str:
    """What a spelling that nothing recognises becomes: never a claim about a person."""
    return UNKNOWN if column in ("sex", "race", "ethnicity") else OTHER


def recognised_value(column: str, written: str | None) -> str | None:
    spelling = re.sub(r"[\W_]+", " ", (written or "").lower()).strip()
    found = (value for value, pattern in SPELLINGS[column].items() if re.search(pattern, spelling))
    return next(found, None)
