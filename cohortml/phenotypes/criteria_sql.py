"""Criteria as Spark SQL, over a table with a row for each event in a named set or concept.

A criterion becomes a column that is true on the rows that meet it. Every window is by patient
and in order of day, so any number of criteria cost one shuffle and one sort.
"""

import re

from cohortml.phenotypes.criteria import Criterion, plain_unit

# An undated event comes after all others: it can meet a criterion, but no count or window.
_UNDATED = 100_000_000
_DAY = f"coalesce(unix_date(date(occurred_at)), {_UNDATED})"


def sql_text(text: str) -> str:
    """A literal that no quote, brace or backslash in the user's text can leave."""
    return f"string(x'{text.encode().hex()}')"


def sql_in(column: str, texts: tuple[str, ...]) -> str:
    return f"{column} in ({', '.join(map(sql_text, texts))})"


class Flags:
    """Collects the columns that criteria need. `layers` adds them, in as few steps as can be."""

    def __init__(self) -> None:
        self.layers: list[list[str]] = []
        self._names: dict[str, str] = {}
        self._depths: dict[str, int] = {}
        self._day = self._column(_DAY)

    def met(self, criterion: Criterion, only: str = "true") -> str:
        """The column of a plain criterion, counting the events for which `only` holds."""
        if criterion.encounter_types:
            only += f" and {sql_in('encounter_type', criterion.encounter_types)}"
        if criterion.all:
            flag = self._all([self.met(part, only) for part in criterion.all], criterion)
        elif criterion.any:
            flag = self._counted(" or ".join(self.met(p, only) for p in criterion.any), criterion)
        else:
            flag = self._counted(f"{_event(criterion)} and {only}", criterion)
        for excluded in criterion.none:
            ever = self._column(f"bool_or({self.met(excluded)}) over (partition by patient_id)")
            flag = f"({flag}) and not {ever}"
        return self._column(f"coalesce({flag}, false)")

    def _counted(self, flag: str, criterion: Criterion) -> str:
        """Each step finds the latest day on which a series that ends today can have begun."""
        if criterion.at_least == 1:
            return flag
        flag = self._column(f"({flag}) and {self._day} < {_UNDATED}")
        began = self._day
        for _ in range(criterion.at_least - 1):
            began = self._latest(flag, began, f"{max(criterion.days_apart, 1)} preceding")
        return f"{flag} and {self._is_recent(began, criterion.within_days)}"

    def _all(self, parts: list[str], criterion: Criterion) -> str:
        last_days = (self._latest(part, self._day, "current row") for part in parts)
        recent = (self._is_recent(day, criterion.within_days) for day in last_days)
        return f"({' or '.join(parts)}) and {' and '.join(recent)}"

    def _is_recent(self, day: str, within_days: int | None) -> str:
        if within_days is None:
            return f"{day} is not null"
        return f"{self._day} < {_UNDATED} and {self._day} - {day} <= {within_days}"

    def _latest(self, flag: str, day: str, until: str) -> str:
        return self._column(
            f"max(if({flag}, {day}, null)) over (partition by patient_id order by {self._day} "
            f"range between unbounded preceding and {until})"
        )

    def _column(self, sql: str) -> str:
        if sql not in self._names:
            name = self._names[sql] = f"flag_{len(self._names)}"
            needs = (self._depths[other] for other in re.findall(r"\bflag_\d+", sql))
            depth = self._depths[name] = max(needs, default=-1) + 1
            if depth == len(self.layers):
                self.layers.append([])
            self.layers[depth].append(f"{sql} as {name}")
        return self._names[sql]


def _event(criterion: Criterion) -> str:
    if criterion.mentions:
        return sql_in("concept", criterion.mentions)
    tests = [f"code_set = {sql_text(criterion.codes)}" if criterion.codes else "true"]
    if criterion.min_value is not None:
        tests.append(f"value >= {criterion.min_value!r}d and comparator is distinct from '<'")
    if criterion.max_value is not None:
        tests.append(f"value <= {criterion.max_value!r}d and comparator is distinct from '>'")
    if criterion.unit is not None:
        tests.append(f"unit = {sql_text(plain_unit(criterion.unit))}")
    return " and ".join(tests)
