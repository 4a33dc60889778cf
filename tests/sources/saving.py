"""A small table of notes, and ways to save one."""

import csv
import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

MARKER = "MARKER"
TOP = "note_id,patient_id,text\n"
REQUIRED = {
    "patients.csv": "patient_id\n007\n",
    "encounters.csv": "encounter_id,patient_id,started_at\ne1,007,2020-03-25\n",
}
HEADER = ["note_id", "patient_id", "text", "written_at"]
NOTES = [
    ["n1", "007", 'Café au lait, 5 µm.\nShe said "no; fine".', "2020-03-25 14:30:00"],
    ["n2", "007", "No shunt", "2020-03-04"],
]


def as_csv(rows=(HEADER, *NOTES), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_xlsx(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def as_parquet(**columns):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data)
    return data.getvalue()
