"""A project, and its main jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cohortml.api.review import ReviewMethods
from cohortml.api.sharing import SharingMethods
from cohortml.config import defaults
from cohortml.config.project import Project as ProjectConfig
from cohortml.portability.settings import Design
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.redaction import redacting

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from cohortml.pipeline.jobs.checking import CheckResult
    from cohortml.pipeline.publishing import RunResult
    from cohortml.registry.versions import Version


@dataclass(frozen=True)
class Project(ReviewMethods, SharingMethods):
    """A folder that holds cohortml.toml. Its settings are read afresh by every call.

    A call that fails raises a `CohortmlError`, whose message never quotes a patient's data.
    Calls other than `run` and `check` start from the kept copy of an unchanged folder, or of a
    database for up to a day. With `refresh`, they read the source again.

    >>> project = cohortml.open_project("study")
    >>> project.run().report.name.endswith(".html")
    True
    """

    folder: Path

    @property
    def config(self) -> ProjectConfig:
        return ProjectConfig.open(self.folder)

    @redacting
    def check(self) -> "CheckResult":
        """Read and validate the source, list every problem, and publish nothing.

        >>> project.check().passed
        True
        """
        from cohortml.pipeline.jobs.checking import check

        return check(self.config)

    @redacting
    def diagnose(self, name: str, refresh: bool = False) -> "RunResult":
        """Show how a definition meets the source: its codes, criteria and terms.

        It fills `code_diagnostics` and `term_diagnostics`, and its `report` is an internal page.

        >>> print(project.diagnose("chd-asd").summary)  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.diagnosing import diagnose

        return diagnose(self.config, name, refresh)

    @redacting
    def run(self, as_of: date | str | None = None, accept_changes: bool = False) -> "RunResult":
        """Classify every listed phenotype, score every listed outcome, publish and report.

        `as_of` uses the records up to that day, and publishes to the `_history` tables only.
        `accept_changes` publishes although the source has shrunk or its ids have moved.

        >>> result = project.run()
        >>> "candidates" in result.summary
        True
        """
        from cohortml.pipeline.jobs.surveillance import surveil

        return surveil(self.config, _day(as_of), accept_changes)

    @redacting
    def train(
        self,
        name: str | None = None,
        model: str | None = None,
        promote: bool = False,
        refresh: bool = False,
    ) -> "RunResult":
        """Train, evaluate and register a model for one phenotype or outcome, or for all listed.

        Only the first version becomes current by itself. `promote` makes this one current.

        >>> result = project.train("chd-asd", promote=True)
        """
        from cohortml.pipeline.jobs.modelling import train

        return train(self.config, name, model, promote, refresh)

    @redacting
    def evaluate(
        self,
        name: str,
        model: Sequence[str] | str | None = None,
        grid: bool = False,
        refresh: bool = False,
    ) -> "RunResult":
        """Compare models on the same folds, and register nothing.

        By default, it compares all that need no download. `grid` searches an outcome's grid.

        >>> result = project.evaluate("chd-asd", ["default", "nb-nb"])
        >>> figures = project.query("select * from ppv_report where run_id = $1", [result.run_id])
        """
        from cohortml.pipeline.jobs.modelling import evaluate

        return evaluate(self.config, name, _each(model), grid, refresh)

    @redacting
    def portability(
        self,
        name: str,
        model: Sequence[str] | str | None = None,
        site: Sequence[str] | str | None = None,
        train_per_class: int = Design.train_per_class,
        test_per_class: int = Design.test_per_class,
        notes: bool = Design.notes,
        min_visits: int = Design.min_visits,
        refresh: bool = False,
    ) -> "RunResult":
        """External validation: train at some sites and test at the others.

        >>> print(project.portability("epilepsy", "ngram-svm").summary)  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.modelling import assess_portability

        design = Design(train_per_class, test_per_class, notes, min_visits, _each(site))
        return assess_portability(self.config, name, _each(model), design, refresh)

    @redacting
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> "pd.DataFrame":
        """The rows of one SELECT on the warehouse. Parameters stand for $1, $2 and so on.

        >>> project.query("select distinct phenotype from cohort where label = $1", ["asd"])
          phenotype
        0   chd-asd
        """
        import pyarrow as pa

        rows = self.query_arrow(sql, parameters)
        # A sum of whole numbers is a decimal, which pandas would hold as Python objects.
        for place, field in enumerate(rows.schema):
            if pa.types.is_decimal(field.type):
                numbers = rows.column(place).cast(pa.float64() if field.type.scale else pa.int64())
                rows = rows.set_column(place, field.name, numbers)
        return rows.to_pandas()

    @redacting
    def query_arrow(self, sql: str, parameters: Sequence[Any] = ()) -> "pa.Table":
        """The same rows as `query`, as an Arrow table in the warehouse's own types.

        >>> project.query_arrow("select patient_id from cohort limit 3").num_rows
        3
        """
        from cohortml.pipeline.stores import warehouse_of

        return warehouse_of(self.config).query(sql, parameters).read_all()

    @redacting
    def summary(self) -> str:
        """The current counts and accuracy, as Markdown. Unlike a run's, it shows small counts.

        >>> "candidates" in project.summary()
        True
        """
        from cohortml.pipeline.report import summary

        return summary(self.config, redact_up_to=0)

    @redacting
    def charts(self, name: str, refresh: bool = False) -> "pd.DataFrame":
        """A row for each candidate, with their codes, notes and any reviewed `label`.

        It is what `PhenotypeClassifier` takes. All of it is patient data, and is held in memory.

        >>> charts = project.charts("chd-asd")
        >>> reviewed = charts.dropna(subset="label")
        """
        from cohortml.pipeline.jobs.charts import read_charts

        return read_charts(self.config, name, refresh).to_pandas()

    @redacting
    def models(self) -> "pd.DataFrame":
        """Every model version, as `cohortml models list` shows them.

        >>> project.models().query("current")["name"].tolist()
        ['chd-asd']
        """
        import pandas as pd

        from cohortml.pipeline.stores import MODEL_COLUMNS, model_rows

        return pd.DataFrame(model_rows(self.config), columns=MODEL_COLUMNS).astype(
            {"current": bool, "labels": "Int64"}
        )

    @redacting
    def promote(self, name: str, version: str) -> "Version":
        """Make a model version current. Promoting an older one rolls back.

        >>> project.promote("chd-asd", "v1").version
        'v1'
        """
        from cohortml.pipeline.stores import registry_of

        return registry_of(self.config).promote(name, str(version))


def open_project(folder: Path | str = ".") -> Project:
    """Open the project in `folder`. Wrong settings are refused here.

    >>> project = cohortml.open_project("study")
    """
    return Project(ProjectConfig.open(folder).folder)


def init_project(
    folder: Path | str,
    source: Path | str,
    layout: Path | str = "native",
    warehouse: str | None = None,
    phenotypes: Sequence[str] | str = defaults.PHENOTYPES,
    outcomes: Sequence[str] | str = (),
    source_name: str | None = None,
) -> Project:
    """Make a project: a folder with a commented cohortml.toml.

    `source` is a folder of tables or a database's URL, and `warehouse` a PostgreSQL URL.
    `source_name` names the institution in reports and releases.

    >>> other = cohortml.init_project("other", "extract", phenotypes=["chd-asd", "epilepsy"])
    """
    from cohortml.config.scaffold import create_project

    names = _each(phenotypes), _each(outcomes), source_name
    return Project(create_project(Path(folder), str(source), str(layout), warehouse, *names).folder)


def _each(names: Sequence[str] | str | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names or ()))


def _day(day: date | str | None) -> date | None:
    """pandas' timestamps and other datetimes are dates too, but do not compare as such."""
    try:
        return None if day is None else date.fromisoformat(str(day)[:10])
    except ValueError:
        raise SettingsError("as_of is a date, or text such as '2024-12-31'.") from None
