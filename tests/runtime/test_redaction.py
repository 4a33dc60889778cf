import errno
import traceback

import pyarrow as pa
import pytest

from cohortml.engine.scoring import Scoring, score_changed
from cohortml.runtime.errors import CohortmlError, UnavailableError
from cohortml.runtime.redaction import guarded

# Built from parts, so that no source line in a traceback holds it.
SECRET = "jane" + "doe"


def told(work):
    with pytest.raises(CohortmlError) as caught:
        guarded(work)
    assert caught.value.__context__ is None
    text = "".join(traceback.format_exception(caught.value))
    assert SECRET not in text
    return caught.value, text


def test_a_librarys_message_is_withheld_but_its_place_is_not():
    error, text = told(lambda: int(SECRET))
    assert error.exit_code == 1
    assert "ValueError" in text and "test_redaction.py" in text


def test_a_full_disk_is_an_expected_error():
    def write():
        raise OSError(errno.ENOSPC, SECRET)

    assert isinstance(told(write)[0], UnavailableError)


def test_a_full_gpu_names_the_mend():
    def train():
        raise RuntimeError(f"CUDA out of memory. {SECRET}")

    assert "batch_size" in told(train)[1]


def test_a_failed_cast_in_spark_quotes_no_cell(spark, capfd):
    rows = spark.createDataFrame(pa.table({"cell": [SECRET]}))
    _, text = told(lambda: rows.selectExpr("int(cell)").collect())
    assert "CAST_INVALID_INPUT" in text
    assert SECRET not in "".join(capfd.readouterr())


def test_a_fault_in_an_executor_quotes_no_cell(spark, tmp_path, capfd):
    rows = spark.createDataFrame(pa.table({"id": [SECRET]}))
    scoring = Scoring("id", lambda: lambda batch: {}[batch["id"][0].as_py()], pa.schema([]), "")
    _, text = told(
        lambda: score_changed(rows, lambda keys: keys, scoring, tmp_path / "new", tmp_path / "old")
    )
    assert "In a Spark executor" in text and "KeyError" in text
    assert SECRET not in "".join(capfd.readouterr())
