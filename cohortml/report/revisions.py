"""How the counts of earlier years have changed since they were last released."""

import pyarrow as pa

from cohortml.disclosure.rounding import BASE
from cohortml.report.results import Row

_KEY = ("phenotype", "label", "year", "year_basis", "stratifier")
REVISIONS = pa.schema(
    dict.fromkeys(("phenotype", "label", "year_basis", "figure", "previous_release"), pa.string())
    | dict.fromkeys(("year", "previous", "revised"), pa.int64())
)


def revision_rows(counts: list[Row], released: list[Row], least: int = BASE) -> list[Row]:
    """Both are rows of `case_counts`. A difference that rounding could have made is none."""
    before = {tuple(map(row.get, _KEY)): row for row in released if row["is_class"]}
    rows = []
    for row in counts:
        old = before.get(tuple(map(row.get, _KEY)), {})
        for figure in ("coded", "corrected"):
            previous, revised = old.get(figure), row[figure]
            if (
                previous is not None
                and revised is not None
                and abs(previous - round(revised)) >= least
            ):
                rows.append(
                    {key: row.get(key) for key in ("run_id", *_KEY)}
                    | {"figure": figure, "previous_release": old["release_name"]}
                    | {"previous": round(previous), "revised": round(revised)}
                )
    return rows
