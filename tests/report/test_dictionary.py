from pathlib import Path

from cohortml.report.dictionary import dictionary


def test_the_table_dictionary_is_current():
    written = (Path(__file__).parents[2] / "docs" / "tables.md").read_text(encoding="utf-8")
    assert written == dictionary() + "\n", "python -m cohortml.report.dictionary > docs/tables.md"
