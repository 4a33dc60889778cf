"""Noticing that the review store was deleted, emptied, or replaced by an older copy."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cohortml.phenotypes.definition_files import phenotype_files
from cohortml.report.results import last_run
from cohortml.review.samples import SAMPLE_ID
from cohortml.review.store import ReviewStore
from cohortml.runtime.errors import DataError
from cohortml.warehouse.base import Warehouse

# The store's property that lists samples which it is known not to hold.
_ABSENT = "absent_samples"


def published_samples(warehouse: Warehouse, phenotype: str | None = None) -> set[str]:
    """The ids in the last run's results that have the form of this tool's own."""
    if not warehouse.has_results():
        return set()
    rows = warehouse.query("select phenotype, sample_id from review_samples").read_all().to_pylist()
    return {
        row["sample_id"]
        for row in rows
        if phenotype in (None, row["phenotype"]) and SAMPLE_ID.fullmatch(row["sample_id"] or "")
    }


def lost_samples(project_dir: Path, published: Iterable[str] = ()) -> list[str]:
    """Samples that the project's files or results show, and that its store does not hold."""
    names = [path.name for path in project_dir.glob("review/*/")]
    names += [path.name.rpartition("-")[0] for path in project_dir.glob("state/charts/*")]
    # A coordinator's own folder, such as week-1-2024, can look like a sample's.
    known = phenotype_files(project_dir)
    shown = {
        name for name in names if SAMPLE_ID.fullmatch(name) and name.rsplit("-", 2)[0] in known
    }
    shown.update(published)
    store = ReviewStore(project_dir / "state/reviews")
    if shown and store.path.exists():
        with store.transaction() as reviews:
            shown -= {row[0] for row in reviews.execute("SELECT sample_id FROM samples")}
            shown -= set(json.loads(reviews.get(_ABSENT) or "[]"))
    return sorted(shown)


def require_samples(project_dir: Path, published: Iterable[str] = ()) -> None:
    if lost := lost_samples(project_dir, published):
        path = ReviewStore(project_dir / "state/reviews").path
        raise DataError(
            f"{path} {'lacks' if path.exists() else 'is missing, and with it'} the reviews of "
            f"{', '.join(lost)}, which this project drew. Restore that file from your latest "
            "backup. If it is lost for good, `cohortml run --accept-changes` goes on without them."
        )


def lost_answers(store: ReviewStore, warehouse: Warehouse, phenotype: str) -> int:
    """How many more the last run published than the store has, in the samples that it holds."""
    # The first release recorded no build, and published no answers.
    if not last_run(warehouse).get("build_hash"):
        return 0
    query = "select sample_id from reviews where phenotype = $1"
    published: Counter[str | None] = Counter(
        warehouse.query(query, [phenotype]).read_all()[0].to_pylist()
    )
    ledger = store.read(phenotype, frames=False)
    lacking = published - Counter(answer.sample_id for answer in ledger.answers)
    return sum(lacking[sample.sample_id] for sample in ledger.samples)


def give_up_samples(store: ReviewStore, sample_ids: Iterable[str]) -> None:
    with store.transaction() as reviews:
        absent = {*json.loads(reviews.get(_ABSENT) or "[]"), *sample_ids}
        reviews.set(_ABSENT, json.dumps(sorted(absent)))
