"""Expands the phrase banks in wording/ into text.

A bank is a TOML list of phrases, one of which is picked at each use. Inside a phrase:

    {name}        the patient's fact of that name, else a phrase from that bank
    {a.$fact}     the bank `a.<value of the fact>`
    {^name}       the same, capitalised
    {name*3}      up to three different phrases of a bank, as sentences in a row
    {#2-9}        a whole number
    [a|b|]        one of the alternatives, which may nest or be empty

A phrase that opens with `@site ` is used at that site only, and twice as often as a shared one.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

Facts = dict[str, str]
Phrase = Callable[[Random, Facts], str]

TOKEN = re.compile(r"\{[^}]*\}|[\[\]|]|[^{\[\]|]+")


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


@cache
def banks() -> dict[str, list[str]]:
    """Every bank, by dotted name. Nested tables of one name may be spread over several files."""
    sources = files(__package__).joinpath("wording").iterdir()
    return dict(
        bank for source in sources for bank in _flatten(tomllib.loads(source.read_text("utf-8")))
    )


class Wording:
    """The banks as one site uses them, compiled to closures since each is run many times."""

    def __init__(self, site: str) -> None:
        self._banks = {
            name: [
                p
                for text, weight in _used_at(site, phrases)
                for p in [self._compile(text)] * weight
            ]
            for name, phrases in banks().items()
        }

    def write(self, bank: str, rng: Random, facts: Facts) -> str:
        phrases = self._banks[bank]
        return phrases[int(rng.random() * len(phrases))](rng, facts)

    def _several(self, bank: str, count: int, rng: Random, facts: Facts) -> str:
        drawn = dict.fromkeys(rng.sample(self._banks[bank], count))
        return " ".join([phrase(rng, facts) for phrase in drawn])

    def _compile(self, text: str) -> Phrase:
        return self._alternatives(iter(TOKEN.findall(text)))

    def _alternatives(self, tokens: Iterator[str]) -> Phrase:
        options: list[list[str | Phrase]] = [[]]
        for token in tokens:
            if token == "]":
                break
            if token == "|":
                options.append([])
            elif token == "[":
                options[-1].append(self._alternatives(tokens))
            else:
                options[-1].append(self._reference(token[1:-1]) if token[0] == "{" else token)
        count = len(options)
        if all(isinstance(part, str) for parts in options for part in parts):
            texts = ["".join(map(str, parts)) for parts in options]
            return lambda rng, _: texts[int(rng.random() * count)]
        return lambda rng, facts: "".join(
            [
                part if isinstance(part, str) else part(rng, facts)
                for part in options[int(rng.random() * count)]
            ]
        )

    def _reference(self, name: str) -> Phrase:
        if name[0] == "#":
            low, high = map(int, name[1:].split("-"))
            return lambda rng, _: str(low + int(rng.random() * (high - low + 1)))
        if name[0] == "^":
            inner = self._reference(name[1:])
            return lambda rng, facts: _capitalise(inner(rng, facts))
        name, _, count = name.partition("*")
        pattern = re.sub(r"\$(\w+)", r"{\1}", name)
        if count:
            return lambda rng, facts: self._several(
                pattern.format_map(facts), int(count), rng, facts
            )
        if pattern != name:
            return lambda rng, facts: self.write(pattern.format_map(facts), rng, facts)
        return lambda rng, facts: facts[name] if name in facts else self.write(name, rng, facts)


def _used_at(site: str, phrases: list[str]) -> Iterator[tuple[str, int]]:
    for phrase in phrases:
        if not phrase.startswith("@"):
            yield phrase, 1
        elif phrase.startswith(f"@{site} "):
            yield phrase.removeprefix(f"@{site} "), 2


def _capitalise(text: str) -> str:
    return text[:1].upper() + text[1:]
