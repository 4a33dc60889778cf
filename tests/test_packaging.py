"""The package's shape: what a wheel holds, and who may import whom."""

import ast
import shutil
import zipfile
from functools import cache
from pathlib import Path

import pytest

from tests.commands import command

ROOT = Path(__file__).parents[1]
INSTALLED = {"cohortml": "cohortml", "flows": "cohortml/flows", "sql": "cohortml/sql"}


@pytest.mark.slow
def test_a_wheel_holds_every_file_of_the_source(tmp_path):
    for folder in INSTALLED:
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    expected = {
        f"{place}/{path.relative_to(tmp_path / folder)}"
        for folder, place in INSTALLED.items()
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    built = command("python", "-m", "build", "--wheel", "--no-isolation", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    names = zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info" not in name} == expected


@cache
def imports(folder):
    """Pairs of a file in the folder, and a name that it imports."""
    found = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            found.update((str(path.relative_to(ROOT / folder)), name) for name in names)
    return found


def importers(module):
    """The library's files that import `module`, or anything in it."""
    return {path for path, name in imports("cohortml") if f"{name}.".startswith(f"{module}.")}


def test_commands_and_flows_reach_the_pipeline_only_through_the_api():
    direct = {name for _, name in imports("flows") if name.startswith("cohortml.pipeline")}
    # These are the types of the API's results.
    assert {name.rpartition(".")[2] for name in direct} <= {"Plan", "Progress", "RunResult"}


@pytest.mark.parametrize(
    ("module", "allowed"),
    [
        ("cohortml.flows", ()),
        ("prefect", ("config/secrets.py",)),
        ("pickle", ()),
        ("great_expectations", ("quality/expectations.py", "quality/own_checks.py")),
        (
            "pyspark",
            (
                "continuity/",
                "engine/",
                "pipeline/",
                "quality/",
                "sources/",
                "phenotypes/candidates.py",
                "phenotypes/chart_store.py",
                "phenotypes/events.py",
                "phenotypes/sample_runs.py",
                "diagnostics/",
            ),
        ),
        ("torch", ("runtime/devices.py", "outcomes/", "text/transformer.py")),
    ],
)
def test_engines_stay_at_the_edges(module, allowed):
    assert {path for path in importers(module) if not path.startswith(allowed)} == set()


def test_no_python_names_a_shipped_phenotype():
    files = [path for folder in ("cohortml", "flows") for path in (ROOT / folder).rglob("*.py")]
    # By syntax, so that an example in a docstring may name one.
    naming = {
        path.name
        for path in files
        if "simulation" not in path.parts
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in ("chd-asd", "epilepsy", "asd", "focal")
    }
    # The one exception is the default of a new project.
    assert naming == {"defaults.py"}
