import csv
import io

import pyarrow as pa
import pytest

from cohortml.report.spreadsheet import write_csv


def written(batches):
    file = io.StringIO(newline="")
    write_csv(batches, file)
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_text_that_could_be_a_formula_stays_text(text):
    assert written(pa.table({text: [text]})) == [[f"'{text}"], [f"'{text}"]]


def test_a_line_break_inside_a_note_starts_no_cell():
    notes = ["seen\r=1+1", "seen\n=1+1", 'a "b",=1', "<script>"]
    assert written(pa.table({"note": notes})) == [["note"], *([note] for note in notes)]


def test_numbers_stay_numbers_and_null_is_empty():
    table = pa.table({"n": [-3, None], "share": [-0.5, 2.0], "site": ["North", None]})
    assert written(table.to_reader(max_chunksize=1)) == [
        ["n", "share", "site"],
        ["-3", "-0.5", "North"],
        ["", "2.0", ""],
    ]


def test_dictionary_encoded_text_is_text():
    assert written(pa.table({"site": pa.array(["=A1"]).dictionary_encode()}))[1] == ["'=A1"]


def test_an_empty_result_has_its_header():
    assert written(pa.table({"n": pa.array([], pa.int64())})) == [["n"]]


def test_a_row_that_is_one_null_is_kept():
    assert written(pa.table({"n": [None, 1]})) == [["n"], [""], ["1"]]
