"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.records.note_faults import TOO_LONG
from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources import text_files
from cohortml.sources.definition import load_layout
from cohortml.sources.delimited import read_delimited
from cohortml.sources.settings import SourceSettings
from tests.sources.saving import HEADER, MARKER, NOTES, TOP, as_csv, as_parquet, as_xlsx

SAME_NOTES = {
    "clean": {"notes.csv": as_csv()},
    "semicolons": {"notes.csv": "sep=;\n" + as_csv(delimiter=";")},
    "tabs": {"NOTES.TSV": as_csv(delimiter="\t")},
    "pipes, gzip": {"notes.txt.gz": gzip.compress(as_csv(delimiter="|").encode())},
    "windows": {"notes.csv": as_csv().replace("\n", "\r\n").encode("cp1252")},
    "utf-16": {"notes.csv": as_csv().encode("utf-16")},
    "bom, all quoted": {"notes.csv": as_csv(quoting=csv.QUOTE_ALL).encode("utf-8-sig")},
    "title and footer": {"notes.csv": f"Notes, by patient_id\n\n{as_csv()}\n,,,\n(2 rows)\n"},
    "total": {"notes.csv": as_csv() + "Total,,2,\n"},
    "joined files": {"notes.csv": as_csv([HEADER, NOTES[0], HEADER, NOTES[1]])},
    "headings": {"notes.csv": as_csv([[" Note ID", "PatientId", "TEXT", "Written-At"], *NOTES])},
    "trailing separators": {"notes.csv": as_csv([HEADER, *([*row, ""] for row in NOTES)])},
    "parts in another order": {
        "notes/_SUCCESS": "",
        "notes/a.csv": as_csv([HEADER, NOTES[0]]),
        "notes/b.csv": as_csv([HEADER[::-1], NOTES[1][::-1]]),
    },
    "workbook": {
        "notes.xlsx": as_xlsx(
            [["Read me"]],
            [
                ["Export"],
                HEADER,
                [*NOTES[0][:3], datetime(2020, 3, 25, 14, 30)],
                [],
                [*NOTES[1][:3], date(2020, 3, 4)],
            ],
        )
    },
    "typed partitions": {
        f"notes/patient_id=007/{row[0]}.parquet": as_parquet(
            note_id=[row[0]], text=[row[2]], written_at=[moment]
        )
        for row, moment in zip(
            NOTES, [datetime(2020, 3, 25, 14, 30, tzinfo=UTC), date(2020, 3, 4)], strict=True
        )
    },
}


@pytest.mark.parametrize("files", SAME_NOTES.values(), ids=SAME_NOTES)
def test_ways_to_save_a_table(read, files):
    assert read(files) == NOTES


def test_a_note_that_starts_like_a_remark_is_kept(read):
    rows = [["text", "note_id", "patient_id"], ["Total repair", "1", "7"], ["# Plan", "2", "7"]]
    assert read({"notes.csv": as_csv(rows)}, columns=rows[0]) == rows[1:]


def test_the_encoding_can_be_overruled(read):
    files = {"notes.csv": "note_id,patient_id,text\n1,7,Wrocław\n".encode("cp1250")}
    assert read(files, columns=["text"], encoding="cp1250") == [["Wrocław"]]


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert text_files._likely_encoding(f"text\n{text}".encode()) == "utf_8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_the_sample_may_end_inside_a_character(read, monkeypatch, encoding, shift):
    monkeypatch.setattr(text_files, "BLOCK", 8 * 128)
    text = "x" * shift + "é😀" * 200
    files = {"notes.csv": f"note_id,patient_id,text\n1,7,{text}\n".encode(encoding)}
    assert read(files, columns=["text"]) == [[text]]


cell = st.text('12,"\n é', max_size=6).map(lambda text: f"x{text}")


@given(st.lists(st.tuples(cell, cell, cell), max_size=80), st.integers(8, 200), st.booleans())
def test_rows_and_lines_equal_the_standard_readers(tmp_path_factory, rows, block, stray_quote):
    text = as_csv([HEADER[:3], *rows[::2]]) + "1,7,5'10\"\n" * stray_quote + as_csv(rows[1::2])
    path = tmp_path_factory.getbasetemp() / "notes.csv"
    path.write_text(text, encoding="utf-8")
    reference, expected, line = csv.reader(io.StringIO(text)), [], 1
    for row in reference:
        expected.append([*row, line])
        line = reference.line_num + 1
    table = load_layout("native", path.parent).tables["notes"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK", block)
        batches = read_delimited(
            path, "notes.csv", table, SourceSettings(location=".", encoding="utf-8"), []
        )
        assert [list(row.values()) for batch in batches for row in batch.to_pylist()] == expected[
            1:
        ]


def dated(*cells, column="written_at"):
    rows = [[str(n), "7", "x", cell] for n, cell in enumerate(cells)]
    return {"notes.csv": as_csv([[*HEADER[:3], column], *rows])}


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["3/4/2020", "3/25/2020 2:30 PM"], {}, ["2020-03-04", "2020-03-25 14:30:00"]),
        (["03.04.2020", "25.03.2020 00:05"], {}, ["2020-04-03", "2020-03-25 00:05:00"]),
        (["03/04/2020 12:05 am"], {"date_order": "day_first"}, ["2020-04-03 00:05:00"]),
        (["04-MAR-20", "March 4, 2020", "20200304", "2020/3/4"], {}, ["2020-03-04"] * 4),
        (["04MAR2020:09:00:00", "2020-03-04T09:00:00.123"], {}, ["2020-03-04 09:00:00"] * 2),
        (["2020-03-04T23:00:00-05:00"], {}, ["2020-03-05 04:00:00"]),
        (["2020-07-04T03:00Z"], {"time_zone": "America/New_York"}, ["2020-07-03 23:00:00"]),
        (["NULL", " ", "NA", "soon"], {}, [None, None, None, "soon"]),
        (["2020-03-04", "2020-03-05", "3/4/2020"], {}, ["2020-03-04", "2020-03-05", "3/4/2020"]),
    ],
)
def test_ways_to_write_a_date(read, cells, settings, expected):
    assert read(dated(*cells), columns=["written_at"], **settings) == [[day] for day in expected]


def test_the_order_of_dates_may_be_proved_only_at_the_end(read, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", 512)
    files = dated(*["03/04/2020"] * 200, "25/04/2020")
    assert read(files, columns=["written_at"])[0] == ["2020-04-03"]


def test_ways_to_write_booleans_numbers_and_ids(read):
    cells = ["Yes", "N", "1.0", "FALSE", "maybe"]
    files = {
        "outcomes.csv": as_csv(
            [["encounter_id", "outcome", "value"], *(["12.0", "x", c] for c in cells)]
        ),
        "denominators.csv": "year;kind;persons;site\n2020.0;x;1,250;A\u00a0B\n2021;x;1 250,5;A B\n",
    }
    assert read(files, "outcomes", ["encounter_id", "value"]) == [
        ["12", value] for value in ("true", "false", "true", "false", "maybe")
    ]
    assert read(files, "denominators", ["year", "persons", "site"]) == [
        ["2020", "1250", "A B"],
        ["2021", "1250.5", "A B"],
    ]


REFUSED = {
    "notes.csv, line 3: a quoted cell is not closed": {
        "notes.csv": f'{TOP}1,7,ok\n2,7,"{MARKER}\n3,7,"next"\n4,7,"open\n'
    },
    "notes.csv, line 2: 4 cells where the header has 3": {"notes.csv": f"{TOP}1,7,{MARKER}, x\n"},
    "notes.csv, line 3: 1 cell where": {"notes.csv": f"{TOP}1,7,unquoted\n{MARKER}\n"},
    "notes.csv: no header": {"notes.csv": f"1,7,{MARKER}\n"},
    "patient_id is missing. If that is 'patint_id'": {"notes.csv": "note_id,patint_id,text\n"},
    "two columns are called text": {"notes.csv": "note_id,patient_id,text,Text\n"},
    "line 2, column written_at: .* date_order": dated("03/04/2020", "05/06/2020"),
    "some dates have the day first and some the month": dated("13/04/2020", "04/13/2020"),
    "dates are bare numbers": dated("43894"),
    "column birth_date: years have two digits": {
        "patients.csv": "patient_id,birth_date\n7,3/25/25\n"
    },
    "codes.parquet, column code: .* allow_numeric_codes": {
        "codes.parquet": as_parquet(patient_id=["7"], code=[745.10])
    },
    "codes.xlsx, line 3, column code: codes are stored as numbers": {
        "codes.xlsx": as_xlsx([["patient_id", "code"], ["7", "Q21.1"], ["7", 745.5]])
    },
    "has lost digits": {"notes.csv": f"{TOP}1,1.23457E+15,x\n"},
    "thousands or decimals": {"denominators.csv": "year,kind,persons\n2020,population,12.500\n"},
    "more than one sheet": {"notes.xlsx": as_xlsx([HEADER, NOTES[0]], [HEADER, NOTES[1]])},
    "each claim to be the table notes": {"notes.csv": TOP, "notes.tsv": TOP},
    "notes_2.csv: named like the table notes": {"notes.csv": TOP, "notes_2.csv": TOP},
    "Notes 2027-01.csv: named like the table notes": {"Notes 2027-01.csv": MARKER},
    "clinic notes.csv: named like the table notes": {"notes.csv": TOP, "clinic notes.csv": TOP},
    "patient_id is missing. If that is 'MRN'": {"patients.csv": "MRN,sex\n1,f\n"},
    "notes.xls: not a kind of file": {"notes.xls": MARKER},
    "notes.parquet: damaged": {"notes.parquet": MARKER},
    "notes.xlsx: damaged": {"notes.xlsx": MARKER},
    "notes.csv.gz: damaged": {"notes.csv.gz": gzip.compress(as_csv().encode())[:-12]},
    "name its encoding": {"notes.csv": f"{TOP}1,7,{'x' * 2**20}\n2,7,é\n".encode("cp1252")},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_without_quoting_it(read, message):
    with pytest.raises(DataError, match=message) as caught:
        read(REFUSED[message])
    assert MARKER not in str(caught.value)


def test_another_table_with_a_like_name_is_left_alone(read):
    files = {"notes.csv": as_csv(), "notes_summary.csv": "note_id,words\nn1,7\n"}
    assert read(files, columns=["note_id"]) == [["n1"], ["n2"]]


def test_usual_headings_are_suggested(read, capfd):
    read({"patients.csv": "patient_id,DOB\n007,2000-01-02\n"}, "patients", ["patient_id"])
    assert "'DOB' is not read. Did you mean birth_date?" in capfd.readouterr().err


def test_every_problem_is_listed_at_once(read):
    with pytest.raises(DataError) as caught:
        read({"patients.csv": None, "notes.csv": "note_id\n", "codes.csv": "patient_id\n"})
    assert len(str(caught.value).splitlines()) == 1 + 4


def test_a_missing_folder_is_unavailable(landed):
    with pytest.raises(UnavailableError, match="nowhere"):
        landed("nowhere")


def test_limits(read):
    files = {"notes.csv": f"{TOP}1,7,short\n2,7,{'é' * 3_000_000}\n"}
    assert len(read(files, columns=["text"])[1][0]) == 3_000_000
    with pytest.raises(DataError, match="max_notes_per_patient"):
        read(files, max_notes_per_patient=1)


def test_only_the_notes_of_possible_candidates_and_labelled_patients_are_copied(read):
    files = {
        "notes.csv": TOP + "".join(f"{patient},{patient},x\n" for patient in "abcd"),
        "codes.csv": "patient_id,code\na, q21.11\nb,7455\nc,I10\nd,I10\n",
        "labels.csv": "patient_id,phenotype,label\nd,chd-asd,asd\n",
    }
    options = {"note_codes": ["Q21.1*", "745.5"]}
    assert read(files, columns=["patient_id"], options=options) == [["a"], ["b"], ["d"]]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_oversized_note_is_marked_and_the_rest_are_read(read, form):
    columns = {"note_id": ["1", "2", "3"], "patient_id": ["7"] * 3}
    columns["text"] = ["é" * 10, 'a "long",\n' * 200_000, "short"]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    files = {f"notes.{form}": as_csv(rows) if form == "csv" else as_parquet(**columns)}
    texts = read(files, columns=["text"], max_note_characters=10)
    assert texts == [["é" * 10], [TOO_LONG], ["short"]]


def test_an_endless_row_is_refused(read, monkeypatch):
    monkeypatch.setattr(text_files, "LONGEST_ROW", 1000)
    with pytest.raises(DataError, match="line 3: the row is longer than 1,000"):
        read({"notes.csv": f"{TOP}1,7,short\n2,7,{'x' * 2000}\n"})


def test_the_filter_of_notes_takes_50_000_codes_and_looks_at_every_word(read):
    cells = ["Z49.999", "z4999 91", "ICD10CM:Z00.001", "Some defect | Z12.345", "Z50.000", "Z4"]
    files = {
        "notes.csv": TOP + "".join(f"{n},{n},x\n" for n in range(len(cells))),
        "codes.csv": as_csv([["patient_id", "code"], *enumerate(cells)]),
    }
    options = {"note_codes": [f"Z{n:05}" for n in range(50_000)]}
    assert read(files, columns=["note_id"], options=options) == [["0"], ["1"], ["2"], ["3"]]
