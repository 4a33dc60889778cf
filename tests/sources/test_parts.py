"""A table's files are landed one by one: in threads, in executors, or not at all if unchanged."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources import copying
from cohortml.sources.layouts import read_texts
from cohortml.sources.part_copy import write_batches
from tests.extracts import write_extract

TABLES = {
    "patients": "patient_id\na\nb",
    "encounters": "encounter_id,patient_id,started_at\n1,a,2020-01-01",
    "codes": "patient_id,code\na,Q21.1",
}
NOTES = {
    "one": "note_id,patient_id,line,text,notetype\nn1,a,1,<p>No,x\nn2,b,1,Other.,x",
    "two": "note_id,patient_id,line,text\nn1,a,2,ASD.</p>",
    "whole": "note_id,patient_id,text,spcialty\nn3,a,<p>PFO.</p>,x",
}


def source_in(folder):
    write_extract(folder / "source" / "notes", **NOTES)
    return write_extract(folder / "source", **TABLES)


def texts(landed):
    rows = pq.read_table(landed.tables["notes"].path).to_pylist()
    assert len(rows) == landed.tables["notes"].rows
    return {row["note_id"]: " ".join(row["text"].split()) for row in rows}


def test_only_changed_files_are_read_and_their_remarks_are_repeated(landed, tmp_path, capsys):
    source, options = source_in(tmp_path), {"note_codes": ["Q211"]}
    first = landed(source, options)
    assert texts(first) == {"n1": "No ASD.", "n3": "PFO."}
    capsys.readouterr()

    write_extract(source / "notes", two="note_id,patient_id,line,text\nn1,a,2,VSD.</p>")
    second = landed(source, options | {"earlier": first.folder})
    assert texts(second) == {"n1": "No VSD.", "n3": "PFO."}
    said = capsys.readouterr().err
    assert "not read again: 5." in said and "Did you mean specialty?" in said
    assert second.unread() == first.unread()

    # A new candidate's notes lie in a file that has not changed.
    write_extract(source, codes="patient_id,code\na,Q21.1\nb,Q21.1")
    assert texts(landed(source, options | {"earlier": second.folder}))["n2"] == "Other."


def test_unchanged_files_are_the_same_files_and_none_is_the_sources(landed, tmp_path):
    def identities(landed):
        files = (file for table in landed.tables.values() for file in table.files)
        return {f"{f.parent.name}/{f.name}": (f.stat().st_ino, f.stat().st_mtime_ns) for f in files}

    source = source_in(tmp_path)
    pq.write_table(pa.table({"patient_id": ["a", "b"]}), source / "patients.parquet")
    (source / "patients.csv").unlink()
    first = landed(source)
    pq.write_table(pa.table({"patient_id": ["c"]}), source / "patients.parquet")
    before, after = identities(first), identities(landed(source, {"earlier": first.folder}))
    assert "notes/joined.parquet" in after and after.keys() == before.keys()
    assert {name for name in after if after[name] != before[name]} == {"patients/000000.parquet"}
    assert pq.read_table(first.tables["patients"].path)["patient_id"].to_pylist() == ["a", "b"]


def test_an_export_that_is_under_way_is_refused_and_a_backup_is_not(landed, tmp_path, monkeypatch):
    source, copy = source_in(tmp_path), copying.Copier.copy

    def land_during(change):
        monkeypatch.setattr(copying.Copier, "copy", lambda *given: (copy(*given), change())[0])
        return landed(source)

    assert land_during(lambda: (source / "codes.csv").chmod(0o600)).tables["codes"].rows == 1
    with pytest.raises(UnavailableError, match=r"notes/three\.csv changed while the source"):
        land_during(lambda: write_extract(source / "notes", three=NOTES["whole"]))


@pytest.mark.parametrize(
    "file", ["notes/2.csv", "notes/2.csv.gz", "notes/2.parquet", "notes/000_0", "labels.xlsx"]
)
def test_a_file_of_no_bytes_is_named_with_its_cause(landed, tmp_path, file):
    (source_in(tmp_path) / file).touch()
    with pytest.raises(DataError, match=rf"\n  {file}: is empty \(0 bytes\), as a failed export"):
        landed("source")


def test_executors_land_what_threads_land(spark, landed, tmp_path, monkeypatch):
    source = source_in(tmp_path)
    expected = texts(landed(source))
    # So that a file which the executors leave to the driver is an error.
    monkeypatch.setattr(copying, "in_threads", lambda work, items: [])
    assert texts(landed(source, {"spark": lambda: spark, "in_executors": True})) == expected


def test_spark_finds_a_long_note_among_those_of_many_files(spark, tmp_path):
    files = [f"notes/part-{n:06}.parquet" for n in range(2000)]
    notes = [f"Note {n}. " * (300_000 if n == 7 else 1) for n in range(2000)]
    rows = {"patient_id": files, "text": notes, "_file": files, "_line": range(2000)}
    write_batches([pa.record_batch(rows)], tmp_path / "joined.parquet")
    found = read_texts(spark, tmp_path).where(f"_file = '{files[7]}'").collect()
    assert [row["text"] for row in found] == [notes[7]]


def test_a_part_that_pandas_wrote_with_decimals_has_the_same_sites_and_categories(read):
    header = "encounter_id,patient_id,started_at,site,disposition,county\n"
    files = {
        "encounters.csv": None,
        "encounters/1.csv": header + "1,a,2020-01-01,101,20,01001",
        "encounters/2.csv": header + "2,a,2020-01-01,101.0,20.0,13121.0\n3,a,2020-01-01,1.10,,",
    }
    assert read(files, "encounters", ["site", "disposition", "county"], attributes=["county"]) == [
        ["101", "20", "01001"],
        ["101", "20", "13121"],
        ["1.10", None, None],
    ]
