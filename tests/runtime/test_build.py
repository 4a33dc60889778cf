from pathlib import Path

from cohortml.engine.class_archive import ClassArchive
from cohortml.runtime.build import hash_of_sources


def test_only_the_sources_tell_one_build_from_another(tmp_path):
    package = tmp_path / "__pycache__" / "package"
    compiled = package / "engine" / "__pycache__"
    compiled.mkdir(parents=True)
    source = package / "engine" / "spark.py"
    source.write_text("one")
    installed = hash_of_sources([package])

    (compiled / "spark.pyc").write_text("compiled")
    archive = ClassArchive.of(Path("java"), compiled)
    archive.java_options()
    archive.path.write_text("classes")
    assert hash_of_sources([package]) == installed

    source.write_text("two")
    assert hash_of_sources([package]) != installed
