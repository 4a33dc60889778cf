"""The commands that the README and the tutorial show, run in order."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cohortml.flows.cli import app
from tests.extracts import ask, fill_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def follow(page, monkeypatch):
    """Each command's output. They run in this process, to share its Spark session."""
    outputs = []
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
        for line in block.replace("make demo", "cohortml demo demo").splitlines():
            program, *words = shlex.split(line, comments=True)
            words = [str(next(Path().glob(w))) if "*" in w and " " not in w else w for w in words]
            if words[:2] == ["review", "import"]:
                fill_in(words[2], Path("../extract/truth/labels.csv"))
            if program == "cohortml":
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, line
                outputs.append(result.stdout)
            elif program == "cd":
                monkeypatch.chdir(*words)
            elif program == "mv":
                Path(words[0]).rename(words[1])
            else:
                assert program == "source", line
    return outputs


@pytest.mark.slow
def test_the_readme(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo, cohort, _, run = follow(ROOT / "README.md", monkeypatch)
    assert "simulated" in demo and "Corrected" in demo and "Corrected" in run
    assert len(re.findall(r"^(chd-asd|epilepsy) ", cohort, re.M)) == 6
    assert ask(tmp_path / "demo", "select count(distinct view_name) from outcome_predictions") == [
        (3,)
    ]


@pytest.mark.slow
def test_the_tutorial(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(ROOT / "docs" / "tutorial.md", monkeypatch)
    project = tmp_path / "tutorial"
    assert ask(
        project, "select count(*), min(model_version) from cohort where basis = 'review'"
    ) == [(100, "v2")]
    true_cases = (
        (tmp_path / "extract/truth/labels.csv").read_text().replace('"', "").count(",chd-asd,asd,")
    )
    ((low, high),) = ask(
        project,
        "select corrected_low, corrected_high from case_counts where label = 'asd' and stratifier = 'all' and year is null",
    )
    assert low <= true_cases <= high
    assert (project / "release" / "report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ], anchor
