"""The manual says of each public data set's text what its authors say."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_exects_letters_are_called_synthetic_and_nhds_notes_titles():
    lines = (ROOT / "README.md").read_text().splitlines()
    for figure, caveat in (("ExECT|clinic letters", "synthetic"), ("AUROC.*text", "title")):
        found = [line for line in lines if re.search(figure, line)]
        assert found and all(caveat in line for line in found)
