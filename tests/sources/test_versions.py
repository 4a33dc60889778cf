import json

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.sources.versions import write_outdated


def landed(folder, resources):
    folder.mkdir()
    lines = [each if isinstance(each, str) else json.dumps(each) for each in resources]
    rows = {"resource": lines, "_file": ["f"] * len(lines), "_line": range(len(lines))}
    pq.write_table(pa.table(rows), folder / "0.parquet")
    return folder


def deletion(*urls, method="DELETE", **meta):
    return {"meta": meta, "entry": [{"request": {"method": method, "url": url}} for url in urls]}


def test_a_deletion_outdates_all_but_later_versions_of_its_own_resource(tmp_path):
    may, june = "2020-05-01T00:00:00Z", "2020-06-01T00:00:00Z"
    made = {"gone": may, "undated": None, "at_once": june, "restored": june, "other": may}
    made |= {"by_url": may, "put": may}
    resources = [{"id": key, "meta": {"lastUpdated": when}} for key, when in made.items()]
    bundles = [
        deletion("Condition/gone", "Condition/undated", "Condition/at_once", lastUpdated=june),
        deletion("Condition/restored", lastUpdated=may),
        deletion("Patient/other", "https://ehr.example.org/r4/Condition/by_url/_history/2"),
        deletion("Condition/put", method="PUT"),
        {"entry": [{}, {"request": {"method": "DELETE"}}]},
        '{"cut',
    ]
    conditions, target = landed(tmp_path / "condition", resources), tmp_path / "outdated"
    assert not write_outdated(conditions, "resource", None, target)
    assert write_outdated(conditions, "resource", landed(tmp_path / "bundle", bundles), target)
    outdated = {list(made)[line] for line in pq.read_table(target)["_line"].to_pylist()}
    assert outdated == {"gone", "undated", "at_once", "by_url"}
