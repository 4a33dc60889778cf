"""Tables as warehouses, SQL clients and FHIR servers write them."""

import csv
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from cohortml.runtime.errors import DataError
from cohortml.sources import text_files
from tests.sources.saving import HEADER, MARKER, NOTES, TOP, as_csv, as_parquet, as_xlsx

CODE = ["patient_id", "code"]


def test_a_delta_table_is_read_as_its_log_leaves_it(read, tmp_path):
    path = tmp_path / "source" / "codes"
    rows = {"Patient_ID": list("abc"), "code": ["Q21.1"] * 3, "system": ["x", "x", "y"]}
    write_deltalake(path, pa.table(rows), partition_by=["system"])
    DeltaTable(path).delete("\"Patient_ID\" = 'b'")
    DeltaTable(path).update(new_values={"code": "I10"}, predicate="system = 'y'")
    rows = read({}, "codes", [*CODE, "system"])
    assert sorted(rows) == [["a", "Q21.1", "x"], ["c", "I10", "y"]]
    for file in path.glob("system=y/*"):
        file.unlink()
    with pytest.raises(DataError, match="codes: its _delta_log"):
        read({}, "codes", CODE)


def test_a_decimal_has_no_scale_unless_it_is_a_code(read):
    ids = pa.array(map(Decimal, ["0", "120", "-7"]), pa.decimal128(38, 10))
    codes = pa.array(map(Decimal, ["250.00"] * 3), pa.decimal128(5, 2))
    files = {
        "codes.parquet": as_parquet(patient_id=ids, system=ids, code=codes),
        "outcomes.csv": "encounter_id,outcome,value\n0E-10,x,0E-10\n",
    }
    rows = read(files, "codes", [*CODE, "system"], allow_numeric_codes=True)
    assert rows == [[n, "250.00", n] for n in ("0", "120", "-7")]
    rows = read(files, "outcomes", ["encounter_id", "value"], allow_numeric_codes=True)
    assert rows == [["0", "false"]]


def test_an_id_that_r_wrote_with_an_exponent(read):
    files = {"codes.csv": "patient_id,code\n1e+05,I10\n1.2e+07,I10\n1e5,I10\n"}
    assert read(files, "codes", ["patient_id"]) == [["100000"], ["12000000"], ["1e5"]]


def test_partition_folders_give_columns_in_any_format(read):
    files = {
        "codes/Patient ID=a%2F1/system=CPT/part-0.csv": "code\n1\n",
        "codes/Patient ID=b/system=__HIVE_DEFAULT_PARTITION__/000000_0": as_parquet(code=["2"]),
        "codes/Patient ID=c/system=CPT/part-0.csv.gz": gzip.compress(b"code,system\n3,own\n"),
    }
    rows = read(files, "codes", [*CODE, "system"])
    assert rows == [["a/1", "1", "CPT"], ["b", "2", None], ["c", "3", "own"]]


@pytest.mark.parametrize(
    "written",
    [
        "14-MAY-19 02.05.00.000000000 PM",
        "14-May-2019 14.05.00",
        "14.05.2019 14.05.00,000000",
        "14-MAY-19 10.05.00.000000 AM -04:00",
        "14-MAY-19 10.05.00.000000 AM AMERICA/NEW_YORK",
        "2019-05-14-14.05.00.000000",
        "20190514140500",
        "201905141405",
        "20190514100500.123-0400",
        "20190514T140500Z",
        "May 14 2019  2:05:00:000PM",
        "2019-05-14 14:05:00.0000000 +00:00",
    ],
)
def test_timestamps_of_oracle_db2_sql_server_and_hl7(read, written):
    files = {"notes.csv": as_csv([HEADER, ["1", "7", "x", written], ["2", "7", "x", "2019-05-14"]])}
    assert read(files, columns=["written_at"]) == [["2019-05-14 14:05:00"], ["2019-05-14"]]


def test_sql_servers_footer_and_a_caret(read):
    footer = "\n(2 rows affected)\n\n\nCompletion time: 2024-03-04T09:15:22.1234567-05:00\n"
    files = {
        "notes.csv": as_csv() + footer,
        "patients.csv": "patient_id\n007\n" + footer,
        "codes.dat": "patient_id^code\r\n007^Q21.1\r\n",
        "outcomes.csv": "encounter_id,outcome,value\ne1,x,1\n\n1 row selected.\nSQL> spool off\n",
    }
    assert read(files) == NOTES
    assert read(files, "outcomes", ["value"]) == [["true"]]
    assert read(files, "patients", ["patient_id"]) == [["007"]]
    assert read(files, "codes", CODE) == [["007", "Q21.1"]]
    assert read({"notes.csv": f"{TOP}1,7,Echo\n{footer}"}, columns=["text"]) == [["Echo"]]


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize("writer", ["spark", "bcp"])
def test_quotes_that_are_escaped_or_quote_nothing(read, monkeypatch, writer, block):
    monkeypatch.setattr(text_files, "BLOCK", block)
    texts = ["Plain"] * 70 + ['"I get tired" she says.', "Height 5'4\"", 'Said "no", twice', "End"]
    rows = [HEADER[:3], *([n, 7, text] for n, text in enumerate(texts))]
    if writer == "spark":
        texts.append('One\n"r\\o ASD"\\')
        rows.append([99, 7, texts[-1]])
        content = as_csv(rows, doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC)
    else:
        content = "".join("|".join(map(str, row)) + "\r\n" for row in rows)
    assert read({"notes.txt": content}, columns=["text"]) == [[text] for text in texts]


WIDE = "note_id,patient_id,text,note_type,specialty\n"
REFUSED = [
    ("line 2: 6 cells where the header has 5", f"{WIDE}1,7,Dilated RV, {MARKER},,\n2,7,No ASD,,\n"),
    ("line 3: 6 cells where the header has 5", f"{WIDE}2,7,No ASD,,\n1,7,Dilated RV, {MARKER},,\n"),
    ("line 3: .* unquoted note", f"{TOP}1,7,Echo.\n# {MARKER}\n2,7,No ASD\n"),
    ("line 4: .* unquoted note", f"{TOP}1,7,Echo.\n\nTotal repair {MARKER}\n"),
    ("line 3: .* unquoted note", f"{TOP}1,7,Echo.\nDilated, large ASD, {MARKER}\n"),
    ("line 3: .* unquoted note", f"{WIDE}1,7,Echo.\nLarge {MARKER},Progress,Cardiology\n"),
    ("line 3: .* unquoted note", f"{WIDE}1,7,Echo.\n{MARKER},Progress,Cardiology\n"),
    ("line 2: 6 cells where the header has 5", f"{WIDE}1,7,Dilated RV, {MARKER},,\n"),
    ("line 2: a quoted cell", f'note_id|patient_id|text\n"1"|"7"|"{MARKER}\n'),
    ("separator is not known", f"note_id¦patient_id¦text\n1¦7¦{MARKER}\n"),
]


@pytest.mark.parametrize(("message", "content"), REFUSED)
def test_no_part_of_an_unquoted_note_is_dropped(read, message, content):
    with pytest.raises(DataError, match=message) as caught:
        read({"notes.csv": content})
    assert MARKER not in str(caught.value)


def test_other_table_formats_are_refused(read):
    files = {
        "codes/metadata/v1.metadata.json": "{}",
        "codes/data/1.parquet": as_parquet(code=["1"]),
    }
    with pytest.raises(DataError, match="Iceberg"):
        read(files)


@pytest.mark.parametrize(
    "headings",
    [
        ["DX1", "DX2", "DX3"],
        ["code", "code2", "Code 3"],
        ["DX2", "code", "DX10"],
        ["I10_DX1", "I10_DX2", "I10_DX3"],
        ["PRNCPAL_DGNS_CD", "ICD_DGNS_CD1", "ICD_DGNS_CD2"],
    ],
)
@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_one_column_for_each_diagnosis(read, headings, form):
    rows = [
        ["patient_id", *headings, "DXPOA1"],
        ["a", "", "I10", "Q211", "Y"],
        ["b", "", "", "", ""],
    ]
    files = {
        f"codes.{form}": as_csv(rows) if form == "csv" else as_xlsx(rows),
        "notes.csv": f"{TOP}1,a,x\n2,b,x\n",
    }
    assert read(files, "codes", [*CODE, "_line"]) == [["a", "I10", 2], ["a", "Q211", 2]]
    assert read(files, columns=["patient_id"], options={"note_codes": ["Q21"]}) == [["a"]]


def test_one_column_for_each_procedure(read):
    files = {
        "codes/a.csv": "patient_id,DX1,DX2,PR1,PR2,PRDAY1\na,3552,.,3552,-,3\n",
        "codes/b.csv": "patient_id,I10_PR1,CPT1\nb,02Q50ZZ,93580\n",
    }
    assert read(files, "codes", CODE) == [
        ["a", "3552"],
        ["a", "ICD9PROC:3552"],
        ["b", "ICD10PCS:02Q50ZZ"],
        ["b", "CPTHCPCS:93580"],
    ]


def test_what_was_not_read_is_listed(read, landed):
    files = {
        "codes.csv": "patient_id,code,primary_dx,dx9,dx10\na,I10,Y,4019,I10\n",
        "notes.parquet": as_parquet(note_id=["1"], patient_id=["a"], text=["x"], Author=["y"]),
        "visits.csv": "a\n",
        "old/patients.csv": "patient_id\n",
        "README.txt": "",
    }
    assert read(files, "codes", CODE) == [["a", "I10"]]
    found = landed("source")
    assert found.unread() == [
        "codes: columns not read: primary_dx, dx9, dx10",
        "notes: columns not read: Author",
        "Files not read: old/, visits.csv",
    ]
    assert "line" not in found.tables["notes"].absent


def test_fhir_files_are_known_by_their_resources(read, landed):
    def lines(*resources):
        return "".join(json.dumps({"id": key, **more, "resourceType": kind}) + "\n" for kind, key, more in resources)  # fmt: skip

    contains = {"contained": [{"resourceType": "Patient"}]}
    files = {
        "patients.csv": None,
        "encounters.csv": None,
        "patient_file_1.ndjson": lines(("Patient", "p1", {})) + "{broken\n",
        "Patient.ndjson": lines(("Patient", "p2", {}), ("Condition", "c1", contains)),
        "Condition-problem-list.ndjson.gz": gzip.compress(lines(("Condition", "c2", {})).encode()),
        "Condition/a.jsonl": lines(("OperationOutcome", "o", {}), ("Condition", "c3", {})),
        "8f3a": lines(("Encounter", "e1", {})),
        "Immunization.ndjson": lines(("Immunization", "i1", contains)),
        "Procedure.ndjson": lines(("ServiceRequest", "s1", {})),
        "Condition-2.ndjson": "",
        "log.ndjson": '{"eventId": "kickoff"}\n',
    }

    def ids(table):
        rows = read(files, table, ["resource"], layout="fhir")
        return sorted(line[8:10] for (line,) in rows)

    assert ids("patient") == ["", "p1", "p2"]
    assert ids("condition") == ["c1", "c2", "c3"]
    assert ids("encounter") == ["e1"]
    unread = ["Condition-2.ndjson", "Immunization.ndjson", "Procedure.ndjson", "log.ndjson"]
    found = landed("source", layout="fhir")
    assert (found.unread_files, found.tables["procedure"].rows) == (unread, 0)
    with pytest.raises(DataError, match=r"array.ndjson, line 1: .* one whole resource"):
        read({"array.ndjson": '[{"resourceType": "Condition"}]'}, layout="fhir")
