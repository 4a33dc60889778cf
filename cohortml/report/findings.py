"""What the tables say about one phenotype, arranged as it is read."""

from collections.abc import Iterator
from functools import cached_property

from cohortml.estimation.precision import top_up_size
from cohortml.models.names import CODE_RULE, LABEL_FREE
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.report.rates import MEASURES, MeasureFindings
from cohortml.report.results import Row, Tables, about, first, where
from cohortml.report.wording import in_order


class Findings:
    def __init__(self, phenotype: Phenotype, tables: Tables, by: Stratifiers = STANDARD) -> None:
        self._stratifiers = by.of_accuracy
        self.phenotype = phenotype
        self.tables = about(tables, phenotype.name)
        # The class that the phenotype is about: definitions name it first.
        self.main = phenotype.classes[0]
        self._all_years = where(self.tables["case_counts"], year=None)

    def counts(self, label: str, stratifier: str = "all", stratum: str = "all") -> Row:
        return first(self._all_years, label=label, stratifier=stratifier, stratum=stratum)

    def accuracy(self, label: str, stratifier: str = "all", stratum: str = "all") -> Row:
        """Of whatever labels the cohort: the model, or without one the code-only rule."""
        rows = where(self.tables["ppv_report"], is_current=True, label=label)
        return first(rows, stratifier=stratifier, stratum=stratum)

    def rule_accuracy(self, label: str, stratifier: str = "all", stratum: str = "all") -> Row:
        rows = where(self.tables["ppv_report"], model=CODE_RULE, label=label)
        return first(rows, stratifier=stratifier, stratum=stratum)

    @cached_property
    def model(self) -> Row:
        """A row that names the current model and its version; empty without a model."""
        row = first(self.tables["ppv_report"], is_current=True)
        return row if row.get("model", CODE_RULE) != CODE_RULE else {}

    @property
    def has_model(self) -> bool:
        return bool(self.model)

    @property
    def is_label_free(self) -> bool:
        """Whether the definition's concepts classified, with no model trained."""
        return self.model.get("model") == LABEL_FREE

    @property
    def by_codes(self) -> bool:
        """Whether accuracy is only agreement with labels made from codes."""
        return self.model.get("reference") == "codes"

    @property
    def is_judged(self) -> bool:
        return bool(self.accuracy(self.main).get("n"))

    @property
    def is_reviewed(self) -> bool:
        return bool(self.counts(self.main).get("reviewed"))

    @property
    def has_rates(self) -> bool:
        return any(row["rate"] is not None for row in self.tables["rates"])

    @cached_property
    def measures(self) -> list[MeasureFindings]:
        """Those for which a denominator was given."""
        rows = self.tables["rates"]
        found = (MeasureFindings(name, self.tables, self._stratifiers) for name in MEASURES if rows)
        return [measure for measure in found if measure.is_wanted]

    @cached_property
    def made_with(self) -> Row:
        """The settings behind the rates. Empty for a run that is older than they are."""
        row = first(self.tables["definitions"])
        return row if row.get("washout_days") is not None else {}

    @property
    def top_up(self) -> int:
        """The charts that a further draw should have, if one is due."""
        whole = self.counts(self.main)
        sampled = whole["reviewed"] + whole["undecided"]
        return top_up_size(whole["candidates"], whole["outside_frame"], sampled)

    def years(self, label: str) -> list[Row]:
        rows = where(self.tables["case_counts"], label=label, stratifier="all")
        return sorted((row for row in rows if row["year"]), key=lambda row: row["year"])

    @property
    def is_doubtful(self) -> bool:
        return (self.counts(self.main).get("reason") or "").startswith("Doubtful")

    @property
    def alarms(self) -> list[Row]:
        return where(self.tables["drift"], alarm=True)

    def subgroups(self) -> Iterator[tuple[str, list[str]]]:
        rows = self._all_years + where(self.tables["ppv_report"], is_current=True)
        for stratifier in self._stratifiers:
            if strata := {row["stratum"] for row in where(rows, stratifier=stratifier)}:
                yield stratifier, in_order(strata)

    def characteristic(self, group: str, variable: str, level: str = "all") -> Row:
        """A cell of Table 1. `group` is `all` or a class."""
        return first(self._table_one, group_name=group, variable=variable, level=level)

    def characteristics(self) -> Iterator[tuple[str, list[str], Row]]:
        """Each variable of Table 1, its levels, and a row with its test between the classes."""
        for variable in (*self._stratifiers, "has_notes"):
            if rows := where(self._table_one, variable=variable):
                levels = in_order({row["level"] for row in rows})
                yield variable, levels, first(rows, compared_by="label")

    @cached_property
    def _table_one(self) -> list[Row]:
        rows = self.tables["cohort_characteristics"]
        return [row for row in rows if row["compared_by"] in ("all", "label")]
