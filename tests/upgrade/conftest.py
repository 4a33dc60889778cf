import tarfile
from pathlib import Path

import pytest

from cohortml import open_project


@pytest.fixture
def released(tmp_path):
    """The project that version 0.1.0 wrote, unpacked as from a backup."""
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "released", filter="tar")
    return open_project(tmp_path / "released")
