"""The Python API's methods for what leaves the institution, or comes from another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cohortml.config.project import Project as ProjectConfig
from cohortml.runtime.redaction import redacting

if TYPE_CHECKING:
    from cohortml.registry.versions import Version


class SharingMethods(ABC):
    @property
    @abstractmethod
    def config(self) -> ProjectConfig: ...

    @redacting
    def release(self, name: str | None = None, new_key: bool = False) -> Path:
        """Write tables and a report that may leave the institution, and give their folder.

        The release is also kept for good, under `name` or else under the time of its run.
        `new_key` makes a rounding key in place of one that is lost.

        >>> (project.release() / "report.html").exists()
        True
        """
        from cohortml.pipeline.jobs.release import release

        return release(self.config, name, new_key)

    @redacting
    def export_model(self, name: str, version: str, file: Path | str) -> Path:
        """Write a `default` model to a new file, without patients' rows or rare wording.

        >>> project.export_model("chd-asd", "v1", "chd-asd.model").name
        'chd-asd.model'
        """
        from cohortml.pipeline.jobs.sharing import export_model

        return export_model(self.config, name, version, Path(file))

    @redacting
    def import_model(self, file: Path | str) -> "Version":
        """Register an exported model as a new version. Only a first version becomes current.

        >>> version = project.import_model("from-north/chd-asd.model")  # doctest: +SKIP
        """
        from cohortml.pipeline.jobs.sharing import import_model

        return import_model(self.config, Path(file))


@redacting
def pool(releases: Sequence[Path | str], out: Path | str = "pooled") -> Path:
    """Combine the folders of several institutions' releases, and give the report's path.

    The report and its tables are written to the folder `out`. No project is needed.

    >>> cohortml.pool([project.release(), "from-north/release"])  # doctest: +SKIP
    """
    from cohortml.pipeline.jobs.sharing import pool_releases

    folders = [releases] if isinstance(releases, str | Path) else releases
    return pool_releases([*map(Path, folders)], Path(out))
