"""Padding, numbers and booleans as people write them."""

import re

# Spaces, and what fixed-width exports, old editors and web pages leave around a value.
PADDING = " \t\n\r\f\v\0\x1a\u00a0\u2009\u200b\u202f\u3000\ufeff"
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "-1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), "false"),
}
# One point before three digits: twelve and a half, or twelve thousand five hundred.
AMBIGUOUS_NUMBER = r"^[1-9]\d{0,2}\.\d{3}$"


def read_number(text: str) -> str:
    """`text` in plain digits, or unchanged if it is no number."""
    plain = re.sub(r"[\s'’]", "", text).removeprefix("+")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", plain):
        plain = plain.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}((\.\d{3}){2,}|(\.\d{3})+,\d+)", plain):
        plain = plain.replace(".", "")
    try:
        number = float(plain.removesuffix("%").replace(",", "."))
    except ValueError:
        return text
    return f"{number / 100 if plain.endswith('%') else number:.15g}"


def read_boolean(text: str) -> str:
    """`true` or `false`, or `text` unchanged."""
    return _TRUTH.get(read_number(text).lower().removesuffix("."), text)
