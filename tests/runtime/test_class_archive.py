import re
import subprocess

import pytest

from cohortml.engine import class_archive
from cohortml.engine.class_archive import ClassArchive
from cohortml.engine.session import _find_java


@pytest.fixture
def archive(tmp_path):
    return ClassArchive.of(_find_java(), tmp_path / "a folder")


def start(archive):
    """What Java says of itself. The list that it leaves counts as another process's."""
    options = [*archive.java_options(), "-Xlog:cds", "-XshowSettings:properties", "-version"]
    done = subprocess.run([_find_java(), *options], capture_output=True, text=True, check=True)
    for each in archive.path.parent.glob("*.list"):
        each.rename(each.with_stem("earlier"))
    return done.stdout + done.stderr


def home(said):
    return re.search("java.home = (.*)", said)[1]


def test_a_later_java_starts_from_the_archive_and_passes_over_a_damaged_one(archive, monkeypatch):
    monkeypatch.setattr(class_archive, "_FEWEST_CLASSES", 100)
    archive.make(home(start(archive)), "")
    assert list(archive.path.parent.iterdir()) == [archive.path]
    assert f"Opened archive {archive.path}" in start(archive)

    whole = archive.path.read_bytes()
    archive.path.unlink()
    archive.path.write_bytes(whole[:8192].ljust(len(whole), b"\0"))
    assert "Checksum verification failed" in start(archive)


def test_a_start_that_ran_no_query_is_not_archived(archive):
    archive.make(home(start(archive)), "")
    assert not list(archive.path.parent.iterdir())


def test_java_starts_where_nothing_may_be_written(tmp_path):
    (tmp_path / "file").touch()
    archive = ClassArchive.of(_find_java(), tmp_path / "file")
    archive.make("", "")
    assert archive.java_options() == []
