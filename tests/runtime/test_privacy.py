"""Nothing about patients leaves the project, or is left open to other accounts."""

import shutil
from pathlib import Path

import pytest

import cohortml
from cohortml import open_project
from tests.commands import command
from tests.extracts import make_project

SPILL = """
import sys
from pathlib import Path
from cohortml.engine.session import start_spark
from cohortml.engine.settings import SparkSettings

for folder in map(Path, sys.argv[1:]):
    spark = start_spark(SparkSettings(), folder, small=True)
    spark.range(9).repartition(2).write.format("noop").mode("append").save()
    print(len(list(folder.rglob("shuffle*"))) > 0, len(list(folder.glob("spark-*"))) > 0)
    print(all(path.stat().st_mode & 0o77 == 0 for path in folder.rglob("*")))
    spark.stop()
"""
OUT_OF_MEMORY = """
from cohortml.engine.session import start_spark
from cohortml.engine.settings import SparkSettings
from cohortml.runtime.redaction import redact

spark = start_spark(SparkSettings(memory="512m"), small=True)
try:
    spark.range(200).selectExpr("collect_list(repeat(string(id), 9000000))").collect()
except Exception as error:
    print(redact(error).exit_code, redact(error))
"""
HOMELESS = """
import os, sys
import cohortml
assert cohortml.__file__.startswith(os.getcwd())
cohortml.open_project(sys.argv[1])
import prefect.settings
import cohortml.pipeline.training, cohortml.pipeline.extraction
print(prefect.settings.get_current_settings().home, os.environ["NUMBA_CACHE_DIR"])
"""


def test_a_restored_project_is_closed_as_soon_as_it_is_opened(tmp_path):
    make_project(tmp_path, "source")
    for name in ("state", "review", "reports", "release"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name).chmod(0o775)
    (followed_link := tmp_path / "warehouse.duckdb").touch()
    followed_link.chmod(0o644)
    open_project(tmp_path)
    assert followed_link.stat().st_mode & 0o777 == 0o600
    assert {path.name for path in tmp_path.glob("*/") if path.stat().st_mode & 0o77} == {"release"}


@pytest.mark.slow
def test_spark_spills_inside_each_project_whatever_its_path(tmp_path):
    folders = [tmp_path / "Smith, J", tmp_path / "second"]
    env = {"SPARK_LOCAL_DIRS": str(tmp_path / "elsewhere")}
    done = command("python", "-c", SPILL, *folders, cwd=tmp_path, env=env)
    assert done.stdout.split() == ["True"] * 6, done.stderr
    assert sorted(tmp_path.iterdir()) == folders


@pytest.mark.slow
def test_a_full_heap_names_the_setting():
    done = command("python", "-c", OUT_OF_MEMORY)
    assert done.stdout.startswith("2 Spark has too little memory. Raise `memory`"), done.stderr


@pytest.mark.slow
def test_an_account_without_a_home_keeps_its_caches_in_the_project(tmp_path):
    # A file in each cache's place makes the installation unwritable, even for root.
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(cohortml.__file__).parent, tmp_path / "cohortml", ignore=ignore)
    for folder in list(package.glob("**/")):
        (folder / "__pycache__").touch()
    state = make_project(tmp_path / "project", "source").state
    env = {"HOME": "/dev/null/home"}
    done = command("python", "-c", HOMELESS, state.parent, env=env, cwd=tmp_path)
    assert done.stdout.split() == [f"{state}/prefect", f"{state}/cache/numba"], done.stderr
    assert done.stderr == ""
