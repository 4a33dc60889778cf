import errno
import re
import shutil
import traceback
from pathlib import Path

import pyarrow as pa
import pytest

from cohortml import open_project
from cohortml.engine.scoring import Scoring, remember, score_changed
from cohortml.runtime.cache import Cache
from cohortml.runtime.errors import CohortmlError, SettingsError, UnavailableError
from cohortml.runtime.redaction import guarded
from tests.extracts import make_project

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
    make_project(tmp_path, "source")
    rows = spark.createDataFrame(pa.table({"id": [SECRET]}))
    scoring = Scoring("id", lambda: lambda batch: {}[batch["id"][0].as_py()], pa.schema([]), "")
    _, text = told(
        lambda: score_changed(
            rows, lambda keys: keys, scoring, tmp_path / "new", Cache(None), "name"
        )
    )
    assert "In a Spark executor" in text and "KeyError" in text
    assert SECRET in Path(re.search(r"is in (.*\.txt)", text)[1]).read_text()
    assert SECRET not in "".join(capfd.readouterr())


def test_the_whole_fault_is_kept_where_only_the_owner_can_read_it(tmp_path):
    open_project(make_project(tmp_path, "source").folder)
    for _ in range(25):
        error, _ = told(lambda: int(SECRET))
    path = Path(str(error).rpartition(" is in ")[2])
    assert path.parent == tmp_path / "state" / "faults" and SECRET in path.read_text()
    assert [each.stat().st_mode & 0o77 for each in (path, *path.parents[:2])] == [0, 0, 0]
    assert len(list(path.parent.iterdir())) == 20


@pytest.mark.parametrize("damage", ["bytes", "half", "no folder"])
def test_a_damaged_cache_of_scores_is_rebuilt(spark, tmp_path, damage):
    rows, cache = spark.createDataFrame(pa.table({"id": ["a", "b"]})), tmp_path / "cache"
    scoring = Scoring(
        "id",
        lambda: lambda batch: pa.table({"n": [1] * len(batch)}),
        pa.schema({"n": pa.int64()}),
        "",
    )

    def fresh():
        scores = score_changed(
            rows, lambda keys: keys, scoring, tmp_path / "new", Cache(tmp_path), "cache"
        ).collect()
        remember(scoring, tmp_path / "new", Cache(tmp_path), "cache")
        return [row["fresh"] for row in scores]

    fresh()
    for file in cache.glob("*.parquet"):
        content = file.read_bytes()
        file.write_bytes(
            content[: len(content) // 2] if damage == "half" else content.replace(b"a", b"b")
        )
    if damage == "no folder":
        shutil.rmtree(cache)
        cache.touch()
    assert (fresh(), fresh()) == ([True, True], [False, False])


def test_too_little_memory_for_spark_is_refused_at_once(tmp_path):
    with pytest.raises(SettingsError, match="at least 512m"):
        make_project(tmp_path, "source", "[spark]\nmemory = '200m'")
