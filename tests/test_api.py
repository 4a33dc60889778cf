"""The manual's Python and the API's docstrings, run as a reader would run them."""

import doctest
import re
from contextlib import chdir
from pathlib import Path

import pytest

import cohortml
from cohortml.api import project, review, sharing
from tests.commands import command

DOCS = Path(__file__).parents[1] / "docs"
# Hundreds of millions of words.
TOO_LARGE = re.compile(r'.*PRESETS\["paper"\].*')
PAGES = [page for page in sorted(DOCS.glob("*.md")) if "```python" in page.read_text()]


def follow(page, names):
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.S):
        exec(compile(TOO_LARGE.sub("", block), page.name, "exec"), names)
    return names


@pytest.fixture(scope="module")
def study(spark, tmp_path_factory):
    """The folder in which the API's page was followed, and the names that it made."""
    with chdir(folder := tmp_path_factory.mktemp("python")):
        return folder, follow(DOCS / "python.md", {})


@pytest.mark.slow
def test_the_page_gives_a_cohort_and_scores(study):
    _, names = study
    assert len(names["cases"]) > 30 and names["result"].report.exists()
    assert names["reviewed"]["patient_id"].is_unique and len(names["reviewed"]) >= 150
    assert names["scores"].min() > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if p.stem != "python"], ids=lambda p: p.name)
def test_the_python_of_every_other_page_runs(study, page):
    with chdir(study[0]):
        assert len(follow(page, {})) > 1


@pytest.mark.slow
@pytest.mark.parametrize("module", [project, review, sharing], ids=lambda module: module.__name__)
def test_the_docstrings_examples(study, module):
    folder, names = study
    with chdir(folder):
        outcome = doctest.testmod(
            module, extraglobs=names, optionflags=doctest.NORMALIZE_WHITESPACE
        )
    assert outcome.failed == 0 and outcome.attempted > 1


def test_every_public_name_exists_and_every_method_has_an_example():
    assert all(getattr(cohortml, name).__doc__ for name in cohortml.__all__)
    methods = [getattr(cohortml.Project, name) for name in dir(cohortml.Project) if name[0] != "_"]
    assert [each for each in methods if callable(each) and ">>>" not in each.__doc__] == []


def test_importing_the_package_loads_no_library():
    script = "import sys, cohortml; print(*{'numpy', 'pyarrow', 'pydantic'} & set(sys.modules))"
    done = command("python", "-c", script)
    assert (done.returncode, done.stdout) == (0, "\n")
