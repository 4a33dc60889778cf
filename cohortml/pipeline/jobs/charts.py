"""Reading a phenotype's candidates and their charts, and publishing nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.config.project import Project
from cohortml.phenotypes.charts import CHART
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import open_workspace

if TYPE_CHECKING:
    from cohortml.pipeline.labels import CandidateCohort


@contextmanager
def reading_cohort(
    project: Project, name: str, flow: str, refresh: bool = False
) -> Iterator["CandidateCohort"]:
    project.listed_phenotype(name)
    with open_workspace(project, flow) as workspace:
        from cohortml.pipeline.continuity import compare_source
        from cohortml.pipeline.extraction import read_extract
        from cohortml.pipeline.labels import candidate_cohort

        extract = read_extract(project, workspace, freshness="new" if refresh else "recent")
        compare_source(extract, project.state, warehouse_of(project))
        yield candidate_cohort(project, name, extract)


def read_charts(project: Project, name: str, refresh: bool) -> pa.Table:
    """Every candidate's chart, in order of id, with the reviewed `label` where there is one."""
    with reading_cohort(project, name, "charts", refresh) as cohort:
        from cohortml.pipeline.candidates import look_up

        file = cohort.candidates.write_charts(cohort.candidates.rows["patient_id"], "all")
        charts = pq.read_table(file, columns=CHART.names).sort_by("patient_id")
        labels = look_up(charts["patient_id"], cohort.reference.labels)
        return charts.append_column("label", labels["label"])
